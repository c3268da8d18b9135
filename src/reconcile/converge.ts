// One pass over a CR that isn't being deleted.
import { messageOf } from "../common/errors.ts";
import { Stall } from "../expression/errors.ts";
import type { HookOutput } from "../hooks/runner.ts";
import type { KubeObject } from "../kube/objects.ts";
import { HASH_ANNOTATION, JOB } from "../metadata/marks.ts";
import { unreadiness } from "../metadata/readiness.ts";
import { hasReference } from "../metadata/references.ts";
import { idOf } from "../metadata/state.ts";
import { extrasOf } from "../render/hook-children.ts";
import { type Blocker, mainBlocker } from "../render/progress.ts";
import { admit, render, type Rendering } from "../render/render.ts";
import { applyChildren, type Steps } from "./apply-children.ts";
import { protect } from "./finalizers.ts";
import { confirmAlive, Superseded } from "./freshness.ts";
import { judge, keepAccepted, type Verdict } from "./judge.ts";
import { childrenForHook, type Owned } from "./owned.ts";
import { couldRefer } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { recogniseState } from "./provenance.ts";
import { noteSuccessors, prune, type Pruned } from "./prune.ts";
import { openRecord, saveRecord } from "./record.ts";
import { isOutdated } from "./refusals.ts";
import { endRequests, forgetRequestedJobs } from "./remake.ts";
import { withHomesRetained } from "./retention.ts";
import { revokeWithdrawn } from "./revoke.ts";
import { withheld } from "./withhold.ts";
import { reportStatus } from "./write-status.ts";

/** Throws what is worth a retry, after the status has been made to say so. */
export async function converge(pass: Pass): Promise<void> {
  const { revision } = pass.context;
  if (!revision.manages) {
    admit(revision, pass.cr, pass, (warning) => warnOfRule(pass, warning));
    return pass.showUnwritten(undefined);
  }
  const verdict = await takeUp(pass);
  const { cr, denial } = verdict;
  try {
    if (verdict.is === "frozen") await applyChildren(pass, repairSteps(pass, cr));
    if (verdict.is === "frozen" || verdict.is === "denied") throw denial;
    await bringInLine(pass, cr, denial);
  } catch (error) {
    if (!(error instanceof Reported || error instanceof Superseded)) await revokeWithdrawn(pass, cr);
    throw error instanceof Stall ? denial ?? error : error;
  }
}

/** With a `denial`, `cr` is the last spec that was accepted. */
async function bringInLine(pass: Pass, cr: KubeObject, denial: Stall | undefined): Promise<void> {
  const hook = await runHook(pass, cr);
  const applied = await applyChildren(pass, stepsFor(pass, cr, hook));
  if (pass.memory.failures || applied.failures.size > 0) pass.memory.failures = applied.failures;
  const errors = [...applied.errors];
  let blocker = mainBlocker(applied.blockers.values());
  let pruned: Pruned | undefined;
  try {
    await revokeWithdrawn(pass, cr, applied.rendering);
    pruned = await prune(pass, applied);
    blocker ??= mainBlocker(pruned.unreturned.map(blockerOf));
    const waits = [...pruned.fates].flatMap(([{ key }, fate]) =>
      fate.is === "wait" ? [[key, fate.until] as const] : []
    );
    if (pass.memory.waits || waits.length > 0) pass.memory.waits = new Map(waits);
  } catch (error) {
    errors.push(error);
    blocker ??= { reason: "WriteFailed", message: `Cannot prune: ${messageOf(error)}` };
    // What was made must be on record whatever became of the prune.
    await pass.save().catch((error) => errors.push(error));
  }
  if (denial) blocker = { reason: denial.reason, message: denial.message, stalled: true };
  // A write that merely lost a race is repeated at once, and isn't worth a status of its own.
  const failure = errors.find((error) => !isOutdated(error));
  if (failure || errors.length === 0) {
    await reportStatus(pass, { scope: applied.rendering.scope, blocker, hookStatus: hook?.status, pruned });
  }
  if (errors.length > 0) throw new Reported(failure ?? errors[0]);
  await endRequests(pass, applied.rendering.children);
}

/** Reads what is kept about the CR. Its record exists before its status does, so no later forgery is taken for one. */
export async function takeUp(pass: Pass): Promise<Verdict> {
  await recogniseState(pass);
  if (pass.keepsRecord) await openRecord(pass);
  const verdict = await judge(pass, (warning) => warnOfRule(pass, warning));
  const accepted = keepAccepted(pass, verdict);
  if (!pass.keepsRecord) pass.stage({ jobs: {}, cleaned: undefined });
  else {
    await saveRecord(pass, { accepted });
    await forgetRequestedJobs(pass);
  }
  return verdict;
}

function warnOfRule(pass: Pass, warning: string): void {
  pass.warn("ValidationWarning", warning, { once: true });
}

/** For a spec that the rules no longer accept: what it made is put back as it was, and nothing new is made of it. */
export function repairSteps(pass: Pass, cr: KubeObject): Steps {
  const { context: { hooks }, memory } = pass;
  return {
    ...stepsFor(pass, cr, hooks && (memory.hookOutput ?? {})),
    mayWrite: ({ key, groupKind, live, desired }) =>
      groupKind !== JOB &&
      (live ? live.metadata.annotations?.[HASH_ANNOTATION] === desired?.hash : !!memory.deleted?.has(key)),
  };
}

/** `hook` is undefined where no hook has run. */
export function stepsFor(pass: Pass, cr: KubeObject, hook: HookOutput | undefined): Steps {
  const { revision } = pass.context;
  const extras = hook && extrasOf(revision, hook);
  return {
    render: () => withHomesRetained(render(revision, cr, pass, extras)),
    withhold: (rendering, missing) => withheld(pass, rendering, missing),
    async prepare(rendering) {
      const { children } = rendering;
      if (
        children.some(({ ownership, live }) =>
          ownership.reference && live?.metadata.uid && !hasReference(pass.cr, live)
        )
      ) {
        await confirmAlive(pass);
      }
      await keepWitness(pass, rendering);
      await noteSuccessors(pass, rendering);
      if (hook?.resources) {
        const returned = children.filter(({ candidates }) =>
          candidates.some(({ declaration }) => declaration.block === "hook")
        );
        pass.stage({ hookChildren: returned.map(({ groupKind, name }) => idOf(cr, groupKind, name)) });
      }
      await protect(pass, rendering);
    },
  };
}

/** An orphaning shows only in references that have gone, so the record's stands in for a child that can have none. */
async function keepWitness(pass: Pass, { children }: Rendering): Promise<void> {
  const isExposed = children.some(({ name, options }) => !options.retain && !couldRefer(pass, { metadata: name }));
  if (!isExposed || pass.keepsRecord) return;
  await openRecord(pass);
  await saveRecord(pass);
}

function blockerOf({ live, words }: Owned): Blocker | undefined {
  const unready = unreadiness(live);
  const message = `${words} ${unready?.why}`;
  return unready && { reason: unready.failed ? "ChildFailed" : "ChildNotReady", message, stalled: unready.failed };
}

/** A failure that the CR's status already tells of. */
export class Reported extends Error {
  constructor(cause: unknown) {
    super(messageOf(cause), { cause });
  }
}

async function runHook(pass: Pass, cr: KubeObject): Promise<HookOutput | undefined> {
  const { hooks } = pass.context;
  if (!hooks) {
    pass.stage({ hookChildren: undefined, hookStatus: undefined });
    return undefined;
  }
  // The CR is new, or the hook is.
  if (!pass.state.hookChildren && !pass.state.unmarked) pass.stage({ hookChildren: [] });
  await protect(pass, { children: [] });
  const output = pass.memory.hookOutput = await hooks.reconcile(cr, await childrenForHook(pass), pass.signal);
  for (const resource of output.resources ?? []) pass.seen((resource.manifest ?? resource) as KubeObject);
  if (output.requeueAfterMs !== undefined) pass.requeueWithin(output.requeueAfterMs);
  pass.isHookSilent = !output.resources;
  if (output.status) pass.stage({ hookStatus: true });
  return output;
}

/** Says in the status why a pass ended early. Returns whether it is worth a retry. */
export async function reportFailure(pass: Pass, error: unknown): Promise<boolean> {
  if (error instanceof Superseded) return false;
  if (error instanceof Reported || isOutdated(error) || pass.signal.aborted) return true;
  const stalled = error instanceof Stall;
  const blocker: Blocker = { reason: stalled ? error.reason : "ReconcileFailed", message: messageOf(error), stalled };
  const { revision } = pass.context;
  if (!revision.manages) {
    pass.warn(blocker.reason, blocker.message, { once: true });
    pass.showUnwritten(blocker);
  } else if (stalled) {
    // The claim comes before the status, but another's policy may refuse any change to an object that is at fault.
    await pass.save().catch((error) => isOutdated(error) ? Promise.reject(error) : undefined);
    await reportStatus(pass, { blocker });
  } else {
    // The first failure is the one to report, and whatever caused it may well stop this write too.
    await reportStatus(pass, { blocker }).catch(() => {});
  }
  return !stalled;
}
