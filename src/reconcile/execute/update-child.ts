// Brings an existing child to its manifest. Mostly that is one apply. Where an apply would leave something behind, a
// patch first makes the whole change in one write, so that a workload rolls once.
import { getPath, type Json, jsonEqual, withPath } from "../../common/json.ts";
import type { WriteOptions } from "../../kube/client.ts";
import { ApiError } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Steps } from "../../metadata/field-set.ts";
import { CLAIM_TEMPLATES, claimTemplateNames, type Desired } from "../../render/desired.ts";
import { type Child, describe } from "../../render/child.ts";
import { isImmutableError, isInvalid, isRefusal, UpdateRefusal } from "../api-errors.ts";
import { settledHash } from "../decide/drift.ts";
import { losesHeadless, withResets } from "../decide/kept-by-server.ts";
import { findLeftovers } from "../decide/leftovers.ts";
import { type Merged, merged, patchTo } from "../decide/merged.ts";
import { withEntriesTaken } from "../decide/old-managers.ts";
import { findReplacements } from "../decide/replacements.ts";
import { rollbacksOf } from "../decide/rollbacks.ts";
import type { Run } from "../run.ts";
import { withoutClashes } from "./clashes.ts";
import { creationOf, judgeCreation } from "./creatable.ts";
import { handoverOf, needsLiveValues, withInseparable } from "./handover.ts";
import { stamped } from "./set-ownership.ts";

interface Update {
  readonly run: Run;
  readonly child: Child;
  readonly desired: Desired;
  /** Cached or whole. */
  readonly live: KubeObject;
  readonly body: KubeObject;
  /** The body has live values of ignored fields, so it may land only on the version that they came from. */
  readonly repeatsLive: boolean;
  readonly options: WriteOptions & { fieldManager: string };
}

/** Returns false where it is known that only the record of ownership changed. */
export async function updateChild(run: Run, child: Child, live: KubeObject, desired: Desired): Promise<boolean> {
  const { answer, before } = await send(await updateOf(run, child, live, desired));
  acceptApplied(run, child, answer, desired);
  return !before || !jsonEqual(contentOf(before), contentOf(answer));
}

/** The same as a dry run, on an object that isn't a child yet. `live` must be untrimmed. */
export async function tryUpdate(run: Run, child: Child, live: KubeObject, desired: Desired): Promise<KubeObject> {
  const update = await updateOf(run, child, live, desired);
  return (await send({ ...update, options: { ...update.options, dryRun: true } })).answer;
}

async function updateOf(run: Run, child: Child, live: KubeObject, desired: Desired): Promise<Update> {
  const content = child.fixesClaims
    ? withClaimTemplates(desired, live)
    : withResets(desired, live, run.writer.marks.manager);
  const body = await stamped(run, child, withPath(content, ["metadata", "uid"], live.metadata.uid), live);
  const repeatsLive = needsLiveValues(live, desired.manifest, child.options.ignore, run.writer.marks);
  return { run, child, desired, live, body, repeatsLive, options: run.writer.writing };
}

/** `before` is the whole object, if it had to be read. */
async function send(update: Update): Promise<{ answer: KubeObject; before?: KubeObject }> {
  const { run: { writer: { marks } }, child, desired, repeatsLive } = update;
  const { ignore } = child.options;
  const leftovers = (live: KubeObject) => findLeftovers(live, update.body, desired, marks.manager, child.kind.type);
  if (losesHeadless(update.live, update.body, desired, marks.manager)) throw headlessRefusal();

  let before: KubeObject | undefined;
  let removals: readonly Steps[] = [];
  try {
    if (!repeatsLive && !leftovers(update.live).needsRead) return { answer: await apply(update) };
    const live = before = await handOver(update, await fetchWhole(update));
    update = { ...update, live, body: withInseparable(update.body, live, desired.manifest, ignore) };
    const replacements = findReplacements(live, update.body, marks.manager);
    const { fields, needsPatch } = leftovers(live);
    removals = [...fields, ...replacements];
    if (!needsPatch && replacements.length === 0) return { answer: await apply(update), before };
    return { answer: await rewrite(update, merged(live, update.body, removals).object), before };
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const live = before ?? await fetchWhole(update);
    const result = merged(live, update.body, before ? removals : leftovers(live).fields);
    return { answer: await overcome({ ...update, live }, result, error), before: live };
  }
}

/** The server's wording varies, so a refusal is sorted by what the server would take as a new object. */
async function overcome(update: Update, result: Merged, error: ApiError): Promise<KubeObject> {
  const { run, child, desired, live } = update;
  const refusal = (isImmutable: boolean) =>
    new UpdateRefusal(error, isImmutable, contentOf(live), contentOf(result.object));
  if (!isInvalid(error) || isImmutableError(error)) throw refusal(isImmutableError(error));
  // A manifest that is invalid by itself is no reason to take anything from anyone.
  if (await judgeCreation(run, child, desired.manifest) === "invalid") throw refusal(false);
  // Where the result is valid in itself, nobody's field is in the way. It is tried again, since the object may have changed.
  const isValid = await judgeCreation(run, child, creationOf(result.object)) === "valid";
  const valid = await withoutClashes(
    isValid ? { ...result, extras: [] } : result,
    (object) => patch(update, object, true),
  );
  if (!valid) throw refusal(isValid);
  return await rewrite(update, valid);
}

function apply({ run, child, live, body, repeatsLive, options }: Update): Promise<KubeObject> {
  const object = repeatsLive ? withPath(body, ["metadata", "resourceVersion"], live.metadata.resourceVersion) : body;
  return run.context.client.apply(child.kind.resource, object, { ...options, force: true });
}

/** The apply changes no value. It records the fields as ours. */
async function rewrite(update: Update, object: KubeObject): Promise<KubeObject> {
  const { run: { context, writer: { marks: { manager } } }, live, options } = update;
  // Otherwise a default that is removed and set again would stay under the rollback's name, and be removed for ever.
  const managedFields = withEntriesTaken(live, rollbacksOf(live, manager), manager);
  const patched = await patch(update, { ...object, metadata: { ...object.metadata, managedFields } }, options.dryRun);
  // The server forgets a dry run, so nothing can build on one.
  if (options.dryRun || context.isDryRun) return { ...patched, metadata: { ...patched.metadata, managedFields } };
  return await apply({ ...update, live: patched });
}

/** `object` has the version of `live`, so the patch lands on that or not at all. */
function patch({ run, child, live, options }: Update, object: KubeObject, dryRun?: boolean): Promise<KubeObject> {
  return run.context.client.patch(child.kind.resource, child.name, patchTo(object, live), { ...options, dryRun });
}

function contentOf({ metadata: { labels, annotations, ownerReferences }, status: _, ...rest }: KubeObject): Json {
  return { ...rest, metadata: { labels, annotations, ownerReferences } };
}

/** Claim templates can't change, so the live ones are sent back. Adding or removing one is for the server to refuse. */
function withClaimTemplates({ managed, manifest }: Desired, live: KubeObject): KubeObject {
  const source = jsonEqual(claimTemplateNames(manifest), claimTemplateNames(live)) ? live : manifest;
  return withPath(managed, CLAIM_TEMPLATES, getPath(source, CLAIM_TEMPLATES));
}

/** The server doesn't refuse this change. It keeps the old value, as it does an address that it has allocated. */
function headlessRefusal(): ApiError {
  const cause = { field: "spec.clusterIP", message: "a headless Service cannot be changed to one with an address" };
  return new ApiError(422, cause.message, { causes: [cause] });
}

/** The untrimmed object, if it is still the one that we looked at. */
async function fetchWhole({ run, child, live, options }: Update): Promise<KubeObject> {
  if (options.dryRun) return live;
  const whole = await run.context.client.get(child.kind.resource, child.name, { signal: run.signal });
  if (whole && whole.metadata.uid === live.metadata.uid) return whole;
  throw new ApiError(409, `${describe(child)} changed while it was being updated`);
}

/** Unforced and guarded by resourceVersion, so it can't overwrite a value that someone else has just set. */
async function handOver({ run, child, desired, options }: Update, live: KubeObject): Promise<KubeObject> {
  const { marks } = run.writer;
  const handover = handoverOf(live, desired.manifest, child.options.ignore, marks);
  const asOther = { ...options, fieldManager: marks.handoverManager, force: false };
  return handover ? await run.context.client.apply(child.kind.resource, handover, asOther) : live;
}

/** Caches the answer to an apply. If even that differs from what was sent, applying again would never end. */
export function acceptApplied(
  { context, memory, writer: { marks } }: Run,
  child: Child,
  answer: KubeObject,
  desired: Desired,
): void {
  const cached = context.cache.remember(child.kind.resource, answer);
  const isCurrent = cached.metadata.resourceVersion === answer.metadata.resourceVersion && child.options.reconcile;
  memory.children.note(child.key, { settledAt: isCurrent ? settledHash(marks, cached, desired) : undefined });
}
