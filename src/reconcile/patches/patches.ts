// Puts a CR's patches on their objects, and takes off those that it no longer has.
import { messageOf } from "../../common/errors.ts";
import { shortHash } from "../../common/hash.ts";
import { canonicalJson, jsonEqual, type JsonObject, withPath } from "../../common/json.ts";
import { mayBeOverridden } from "../../compile/patches.ts";
import { hasReached } from "../../engine/resource-version.ts";
import { catchStall, Stall } from "../../expression/errors.ts";
import { hasCode } from "../../kube/errors.ts";
import { apiVersionOf, keyOf, type KubeObject, splitApiVersion } from "../../kube/objects.ts";
import { groupKindOfObject } from "../../metadata/marks.ts";
import { patchManagerOf } from "../../metadata/patch-marks.ts";
import type { CrRecord, Patched } from "../../metadata/record.ts";
import type { Target } from "../../render/candidates.ts";
import { describe } from "../../render/child.ts";
import { type Patch, patchCandidates, type Patches } from "../../render/patches.ts";
import { type Blocker, mainBlocker, soonest } from "../../render/progress.ts";
import type { Rendering } from "../../render/render.ts";
import { resolveChildren } from "../../render/resolve.ts";
import { AbsentSiblings } from "../decide/conflicts.ts";
import type { Facts } from "../decide/facts.ts";
import { type Run, withFacts } from "../run.ts";
import { rewrite, type Rewritten } from "./rewrite.ts";
import { fieldsOf, holds, partWith } from "./transition.ts";

export interface PatchResult {
  readonly key: string;
  readonly rewritten?: Rewritten;
  readonly blocker?: Blocker;
  /** A failure that is worth a retry. */
  readonly error?: unknown;
}

/** Ends the hash of a patch beside which earlier fields may have been left. */
const AND_MORE = "+";

function isSpared({ spared }: Patches, key: string, object: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  return spared.has(key) || spared.has(groupKindOfObject(object));
}

function hashOf({ key, live, manifest, force }: Patch, patches: Patches): string {
  return shortHash(canonicalJson([live?.metadata.uid ?? "", manifest, force])) +
    (isSpared(patches, key, manifest) ? AND_MORE : "");
}

/** One that may only add has nothing to do where all of it is there. */
function isRecorded(recorded: string | undefined, hash: string): boolean {
  return recorded === hash || `${recorded}${AND_MORE}` === hash;
}

function unwantedIn({ patched = {} }: CrRecord, patches: Patches): [string, Patched][] {
  const wanted = new Set(patches.wanted.map(({ key }) => key));
  return Object.entries(patched).filter(([key, object]) => !wanted.has(key) && !isSpared(patches, key, object));
}

/** Whether any object would be given other fields than it was last. */
export function changesPatches(record: CrRecord, patches: Patches): boolean {
  return unwantedIn(record, patches).length > 0 ||
    patches.wanted.some((patch) =>
      patch.live && !isRecorded(record.patched?.[patch.key]?.hash, hashOf(patch, patches))
    );
}

/** `earlier` is from the same reconcile. Its writes stay in the result, and its failures are tried again. */
export async function keepPatches(
  run: Run,
  rendering: Rendering,
  earlier: readonly PatchResult[],
): Promise<PatchResult[]> {
  const { records, memory } = run;
  if (rendering.patches.wanted.length === 0 && !records.record.patched) return [];
  const refused = await withFacts(run, (facts) => misdirectedIn(facts, rendering));
  // One that points at someone else's object for good is taken off.
  const wanted = rendering.patches.wanted.filter(({ key }) => !refused.get(key)?.stalled);
  const patches = { ...rendering.patches, wanted };
  const results: PatchResult[] = [...refused].map(([key, blocker]) => ({ key, blocker }));
  for (const patch of wanted.filter(({ key, live }) => live && !refused.has(key))) {
    const action = `patch ${describe(patch)}`;
    results.push(await guarded(run, patch.key, action, hashOf(patch, patches), () => put(run, patch, patches)));
  }
  for (const [key, object] of unwantedIn(records.record, patches)) results.push(await takeOff(run, key, object));
  memory.patches.keepOnly(wanted, results);
  return [...earlier.flatMap(({ key, rewritten }) => rewritten ? [{ key, rewritten }] : []), ...results];
}

/** The patches that name a child whose name is someone else's, by their keys. */
function misdirectedIn(facts: Facts, rendering: Rendering): Map<string, Blocker> {
  const siblings = new AbsentSiblings(facts, rendering);
  return new Map(rendering.patches.wanted.flatMap((patch) => {
    const conflict = siblings.conflictOver({ key: patch.key, desired: patch });
    if (!conflict) return [];
    const message = `${conflict.message}. The patch of ${describe(patch)} refers to it, so it isn't written`;
    return [[patch.key, { ...conflict, message }]];
  }));
}

/** For a CR that is going, or that has left the selection. `cr` is as its templates see it. */
export async function takeOffPatches(run: Run, cr?: KubeObject): Promise<PatchResult[]> {
  const { patched } = run.records.record;
  const results: PatchResult[] = [];
  for (const [key, object] of Object.entries(patched ?? {})) results.push(await takeOff(run, key, object));
  if (patched || !cr) return results;
  // A deletion of its namespace, or one in the foreground, may have taken the record while no runtime was there.
  for (const target of await declaredTargets(run, cr)) {
    const result = await takeOff(run, target.key, identityOf(target));
    if (!hasCode(result.error, 403)) results.push(result);
  }
  return results;
}

function declaredTargets(run: Run, cr: KubeObject): Promise<Target[]> {
  return withFacts(run, ({ revision, world }) => {
    if (revision.patches.length === 0) return [];
    const subject = { entry: revision.entry, cr, world };
    const found = catchStall(() => {
      const { scope } = resolveChildren(revision, subject, { isLook: true });
      return revision.patches.flatMap((patch) => patchCandidates(patch, scope, subject));
    });
    return found instanceof Stall ? [] : found.flatMap(({ target, obstacle }) => target && !obstacle ? [target] : []);
  });
}

function identityOf({ kind: { resource }, name }: Target): Patched {
  return { apiVersion: apiVersionOf(resource), kind: resource.kind, ...name };
}

async function record({ records }: Run, key: string, object: Patched | undefined): Promise<void> {
  const { patched } = records.record;
  const next = withPath({ ...patched } as JsonObject, [key], object) as CrRecord["patched"];
  if (!jsonEqual(next, patched ?? {})) await records.save({ patched: next });
}

async function put(run: Run, patch: Patch, patches: Patches): Promise<Omit<PatchResult, "key">> {
  const { writer, records, reporter, context, memory: { patches: memory } } = run;
  const { key, groupKind, kind: { resource }, name, manifest, force, live } = patch;
  const [hash, recorded, words] = [hashOf(patch, patches), records.record.patched?.[key]?.hash, describe(patch)];
  const isRepair = recorded?.replace(AND_MORE, "") === hash.replace(AND_MORE, "");
  const last = memory.lastOf(key, hash);
  if (last && hasReached(last.resourceVersion, live!.metadata.resourceVersion)) {
    return { blocker: last.blocker ?? memory.fights.lingering(key) };
  }
  if (isRecorded(recorded, hash) && !last?.blocker && holds(live, last?.part ?? manifest)) {
    return { blocker: memory.fights.lingering(key) };
  }
  if (records.isForbidden) throw new Error("it couldn't be taken off again, since the runtime may not keep records");
  const pause = memory.fights.pause(patch, "keeps losing its patch, or the patch keeps changing");
  if (pause) return { blocker: pause };

  writer.mask.note(manifest);
  // A writer that has taken a field back keeps it, until the patch changes or someone asks.
  const mayTake = force && (!isRepair || memory.mayRetake);
  const replaces = !mayBeOverridden(groupKind) ? "nothing" : mayTake ? "owned" : "unowned";
  const rewritten = await rewrite(run, {
    ...{ resource, name, wish: { manifest, replaces, addsOnly: hash.endsWith(AND_MORE) } },
    beforeWrite: () => record(run, key, { ...identityOf(patch), hash: isRepair ? recorded : undefined }),
  });
  if (!rewritten) return {};
  const { before, after, conflict } = rewritten;
  const { resourceVersion } = after.metadata;
  if (conflict) {
    const remedy = force || replaces === "nothing" || conflict.endsWith("patch")
      ? ""
      : '. To replace it, set "force: true"';
    const blocker: Blocker = {
      reason: "Conflict",
      message: `Cannot patch ${words}: ${conflict}${remedy}`,
      stalled: true,
    };
    memory.note(key, { hash, resourceVersion, blocker });
    return { rewritten, blocker };
  }
  await record(run, key, { ...identityOf(patch), hash });
  memory.note(key, { hash, resourceVersion, part: partWith(after, fieldsOf(after, patchManagerOf(writer))) });
  if (resourceVersion !== before.metadata.resourceVersion) {
    memory.noteWrite(key, writer.cr.metadata.generation);
    reporter.changed("Patched", `${isRepair ? "Repaired the patch of" : "Patched"} ${words}`);
    if (isRepair) context.onDriftRepaired(resource.kind);
  }
  return { rewritten, blocker: memory.fights.lingering(key) };
}

function takeOff(run: Run, key: string, object: Patched): Promise<PatchResult> {
  const { context: { kinds }, reporter, signal } = run;
  const { apiVersion, kind, name, namespace } = object;
  const words = `${kind} ${keyOf(object)}`;
  return guarded(run, key, `take the patch off ${words}`, "", async () => {
    const { group, version } = splitApiVersion(apiVersion);
    const found = await kinds.load({ group, version, kind }, signal) ?? await kinds.load({ group, kind }, signal);
    const beforeWrite = () => record(run, key, { ...object, hash: undefined });
    const rewritten = found && await rewrite(run, { resource: found.resource, name: { name, namespace }, beforeWrite });
    await record(run, key, undefined);
    if (rewritten?.after !== rewritten?.before) reporter.changed("Unpatched", `Took the patch off ${words}`);
    return { rewritten };
  });
}

/** One object's failure holds up no other, and what the server has refused isn't sent again for a while. */
async function guarded(
  { memory, writer: { mask }, signal }: Run,
  key: string,
  action: string,
  request: string,
  work: () => Promise<Omit<PatchResult, "key">>,
): Promise<PatchResult> {
  try {
    const tried = await memory.refusals.guard({ key: `patch ${key}`, request, action, mask }, work);
    return { key, ...tried.refusal ? { blocker: tried.refusal } : tried.value };
  } catch (error) {
    signal.throwIfAborted();
    return { key, error, blocker: { reason: "WriteFailed", message: `Cannot ${action}: ${messageOf(error)}` } };
  }
}

/** What the results mean for the CR's status and for its next reconcile. */
export function standingOf(
  results: readonly PatchResult[],
): { blocker?: Blocker; error?: unknown; recheckMs?: number } {
  const blockers = results.map(({ blocker }) => blocker);
  return {
    blocker: mainBlocker(blockers),
    error: results.find(({ error }) => error)?.error,
    recheckMs: soonest(...blockers.map((blocker) => blocker?.recheckMs)),
  };
}
