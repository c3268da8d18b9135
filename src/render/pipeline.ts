// The one way from a CR to its children: schema defaults, the schema's refusal, conversion, mutation, validation and
// rendering. It is pure. Callers differ only in the World that they pass, and in whether the hook has run.
//
//   const admission = runPipeline(revision, cr, world, lastAccepted);
//   const rendered = admission.render({ is: "ran", output: await hooks.reconcile(admission.cr, …) });
//
// There are two steps because the hook is asynchronous, and is given the admitted CR. A fault in the CR or the Katalog
// is a value in the result. An exception from the World, such as a cache that is still loading, passes through.
import type { Revision } from "../compile/revision.ts";
import { mutate } from "../compile/rules.ts";
import { catchStall, Stall } from "../expression/errors.ts";
import type { HookOutput } from "../hooks/runner.ts";
import type { KubeObject } from "../kube/objects.ts";
import { withDefaults } from "../schema/defaults.ts";
import { Budget } from "../template/mod.ts";
import { admit, isDeniedToo } from "./denials.ts";
import { extrasOf } from "./hook-children.ts";
import { type Read, recordingReads } from "./reads.ts";
import { render, type Rendering } from "./render.ts";
import type { Extras } from "./resolve.ts";
import { asStored } from "./stored.ts";
import { asSeenByTemplates, type World } from "./world.ts";

/** `reads` has the other objects that the hook was given or asked for. */
export type HookAnswer = HookOutput & { readonly reads?: readonly Read[] };

/**
 * Until a hook has run, `.hook` is unknown, and whatever depends on it is marked `awaitsHook`. For an entry without a
 * hook, "not run" changes nothing. Set `mayExist` where one may be given in code, which the Katalog doesn't show.
 */
export type HookRun =
  | { readonly is: "ran"; readonly output: HookAnswer }
  | { readonly is: "not run"; readonly mayExist?: boolean };

export type Admission = Verdict & {
  /** The CR as the API server holds it, before mutation. */
  readonly stored: KubeObject;
  /** From `warn` rules, and from conversion. */
  readonly warnings: readonly string[];
  readonly reads: readonly Read[];
  /** Renders `cr` in the World as it is now, or in another. It can be called again after a write. A denied CR stalls. */
  render(hook: HookRun, world?: World): Rendered;
};

/** `cr` is the copy that the hook and the templates see, after mutation. */
type Verdict =
  | { readonly verdict: "accepted"; readonly cr: KubeObject; readonly denial?: undefined }
  /** The edit is denied. `cr` is the last accepted spec, which stands in for it. */
  | { readonly verdict: "reverted"; readonly cr: KubeObject; readonly denial: Stall }
  /** `cr` is the last accepted spec, but the rules now deny that too. Its children may only be repaired. */
  | { readonly verdict: "frozen"; readonly cr: KubeObject; readonly denial: Stall }
  /** There is no accepted spec to fall back on. */
  | { readonly verdict: "denied"; readonly cr: KubeObject; readonly denial: Stall };

/** `reads` begins with those of the admission. After a `stall`, no child is to be written. */
export type Rendered =
  & { readonly reads: readonly Read[] }
  & (
    | { readonly rendering: Rendering; readonly stall?: undefined }
    | { readonly rendering?: undefined; readonly stall: Stall }
  );

/** The CR as its rules last accepted it. A function is called only after a denial. */
type LastAccepted = KubeObject | undefined | (() => KubeObject | undefined);

/** The schema and conversion apply only in a World with `apiServer`. Otherwise a real server has seen to them. */
export function runPipeline(revision: Revision, cr: KubeObject, world: World, lastAccepted?: LastAccepted): Admission {
  const reads: Read[] = [];
  const warnings: string[] = [];
  const { stored, refusal } = asStored(cr, world, warnings);
  const verdict: Verdict = refusal
    ? { verdict: "denied", cr: stored, denial: refusal }
    : applyRules(revision, stored, recordingReads(world, reads), lastAccepted, warnings);
  const render = (hook: HookRun, other = world) => renderAdmitted(revision, verdict, other, hook, [...reads]);
  return { ...verdict, stored, warnings, reads, render };
}

function applyRules(revision: Revision, cr: KubeObject, world: World, last: LastAccepted, warnings: string[]): Verdict {
  const { extraDefaults } = revision;
  const whole = (object: KubeObject) => extraDefaults ? withDefaults(object, extraDefaults) as KubeObject : object;
  const admitted = catchStall(() => admit(revision, whole(cr), world, warnings));
  if (!(admitted instanceof Stall)) return { verdict: "accepted", cr: admitted };
  const earlier = typeof last === "function" ? last() : last;
  const verdict = !earlier ? "denied" : isDeniedToo(revision.gates, earlier, cr, world) ? "frozen" : "reverted";
  const seen = asSeenByTemplates(whole(earlier ?? cr));
  const mutated = catchStall(() => mutate(revision.rules, seen, world.kind.type, new Budget(world.meter)));
  return { verdict, cr: mutated instanceof Stall ? seen : mutated, denial: admitted };
}

function renderAdmitted(revision: Revision, admitted: Verdict, world: World, hook: HookRun, reads: Read[]): Rendered {
  if (admitted.verdict === "denied") return { reads, stall: admitted.denial };
  const result = catchStall(() => {
    const extras: Extras = hook.is === "ran"
      ? extrasOf(revision, hook.output)
      : { awaitsHook: !!revision.entry.hooks || hook.mayExist };
    return render(revision, admitted.cr, recordingReads(world, reads), { ...extras, isDenied: !!admitted.denial });
  });
  return result instanceof Stall ? { reads, stall: result } : { reads, rendering: result };
}
