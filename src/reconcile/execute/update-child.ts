// Brings an existing child back to its template.
import { getPath, type Json, jsonEqual, withPath } from "../../common/json.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../kube/objects.ts";
import { applyEntryOf } from "../../metadata/field-set.ts";
import { HASH_ANNOTATION } from "../../metadata/marks.ts";
import { CLAIM_TEMPLATES, claimTemplateNames, type Desired } from "../../render/desired.ts";
import { type Child, describe } from "../../render/render.ts";
import { isImmutableError, isOutdated } from "../api-errors.ts";
import { differenceOf, ownershipHash } from "../decide/drift.ts";
import type { Run } from "../run.ts";
import { handoverOf, needsLiveValues, withInseparable } from "./handover.ts";
import { stamped } from "./set-ownership.ts";
import {
  findReplacements,
  findSuspects,
  isBlamed,
  type Suspect,
  withoutStandIn,
  withSuspectsMoved,
} from "./takeover.ts";

/** Returns false where it is known that only the record of ownership changed. */
export async function updateChild(run: Run, child: Child, live: KubeObject, desired: Desired): Promise<boolean> {
  const { ignore } = child.options;
  const body = child.fixesClaims ? withClaimTemplates(desired, live) : desired.managed;
  live = await takeOverReplacements(run, child, await dismissStandIn(run, child, live), body, desired);
  if (!needsLiveValues(live, desired.manifest, ignore, run.writer.marks)) {
    await applyOverRivals(run, child, { body, live, desired });
    return true;
  }
  live = await handOver(run, child, await fetchWhole(run, child, live), desired);
  const answer = await applyOverRivals(run, child, {
    body: withInseparable(body, live, desired.manifest, ignore),
    live,
    desired,
    isGuarded: true,
  });
  return !jsonEqual(contentOf(live), contentOf(answer));
}

function contentOf({ metadata: { labels, annotations, ownerReferences }, status: _, ...rest }: KubeObject): Json {
  return { ...rest, metadata: { labels, annotations, ownerReferences } };
}

/** Throws if the server would refuse to create the child. It validates before it sees that the name is taken. */
export async function checkCreatable(run: Run, child: Child, { manifest }: Desired): Promise<void> {
  try {
    await run.context.client.create(child.kind.resource, manifest, { ...run.writer.writing, dryRun: true });
  } catch (error) {
    const clashesWithItself = hasCode(error, 422) && error.causes.length > 0 &&
      error.causes.every(({ message = "" }) => message.includes("already allocated"));
    if (!hasCode(error, 409) && !clashesWithItself) throw error;
  }
}

async function takeOverReplacements(
  run: Run,
  child: Child,
  cached: KubeObject,
  body: KubeObject,
  { hash }: Desired,
): Promise<KubeObject> {
  const { manager } = run.writer.marks;
  // After a change of template, an item that we don't own may simply be new, so nothing has replaced it.
  const suspectsIn = (live: KubeObject) =>
    findSuspects(live, body, manager).filter((suspect) =>
      suspect.lostItems.length > 0 &&
      (live.metadata.annotations?.[HASH_ANNOTATION] === hash ||
        (suspect.steps.at(-2) === "f:containers" && ownsNoItem(suspect, live, manager)))
    );
  if (suspectsIn(cached).length === 0) return cached;
  const live = await fetchWhole(run, child, cached);
  return takeOver(run, child, live, body, findReplacements(suspectsIn(live), live));
}

interface Write {
  readonly body: KubeObject;
  readonly live: KubeObject;
  readonly desired: Desired;
  /** The body repeats live values, so it may land only on the version that they came from. */
  readonly isGuarded?: boolean;
}

/** Applies, and if another manager's field makes the result invalid, takes that field over and applies again. */
async function applyOverRivals(run: Run, child: Child, write: Write): Promise<KubeObject> {
  const { body, live, desired, isGuarded } = write;
  const { manager } = run.writer.marks;
  try {
    return await apply(run, child, write);
  } catch (error) {
    if (!hasCode(error, 422) || isImmutableError(error) || isOutdated(error)) throw error;
    if (findSuspects(live, body, manager).length === 0) throw error;
    const whole = await fetchWhole(run, child, live, isGuarded ? live.metadata.resourceVersion : undefined);
    const blamed = findSuspects(whole, body, manager).filter((suspect) => isBlamed(suspect, error.causes, whole));
    if (blamed.length === 0) throw error;
    // A template that is invalid by itself is no reason to take anything from anyone.
    await checkCreatable(run, child, desired).catch((refusal) => {
      if (!hasCode(refusal, 403)) throw refusal;
    });
    return apply(run, child, { ...write, live: await takeOver(run, child, whole, body, blamed) });
  }
}

function ownsNoItem({ steps }: Suspect, live: KubeObject, manager: string): boolean {
  const ours = applyEntryOf(live, manager);
  return !!ours && getPath(ours.fieldsV1, steps.slice(0, -1)) === undefined;
}

/** Claim templates can't change, so the live ones are sent back. Adding or removing one is for the server to refuse. */
function withClaimTemplates({ managed, manifest }: Desired, live: KubeObject): KubeObject {
  const source = jsonEqual(claimTemplateNames(manifest), claimTemplateNames(live)) ? live : manifest;
  return withPath(managed, CLAIM_TEMPLATES, getPath(source, CLAIM_TEMPLATES));
}

async function apply(run: Run, child: Child, { body, live, desired, isGuarded }: Write): Promise<KubeObject> {
  const { uid, resourceVersion } = live.metadata;
  const object = { ...body, metadata: { ...body.metadata, uid, ...isGuarded && { resourceVersion } } };
  const options = { ...run.writer.writing, force: true };
  const answer = await run.context.client.apply(child.kind.resource, await stamped(run, child, object, live), options);
  acceptApplied(run, child, answer, desired);
  return answer;
}

/** The untrimmed object, if it is still the one that we looked at. */
async function fetchWhole(run: Run, child: Child, live: KubeObject, version?: string): Promise<KubeObject> {
  const whole = await run.context.client.get(child.kind.resource, child.name, { signal: run.signal });
  if (whole && whole.metadata.uid === live.metadata.uid && (!version || whole.metadata.resourceVersion === version)) {
    return whole;
  }
  throw new ApiError(409, `${describe(child)} changed while it was being updated`);
}

async function takeOver(
  run: Run,
  child: Child,
  live: KubeObject,
  body: KubeObject,
  suspects: Suspect[],
): Promise<KubeObject> {
  if (suspects.length === 0) return live;
  return await setManagedFields(run, child, live, withSuspectsMoved(live, body, suspects, run.writer.marks.manager));
}

async function dismissStandIn(run: Run, child: Child, cached: KubeObject): Promise<KubeObject> {
  if (!withoutStandIn(cached, run.writer.marks.manager)) return cached;
  const live = await fetchWhole(run, child, cached);
  const managedFields = withoutStandIn(live, run.writer.marks.manager);
  return managedFields ? setManagedFields(run, child, live, managedFields) : live;
}

function setManagedFields(
  run: Run,
  child: Child,
  live: KubeObject,
  managedFields: ManagedFieldsEntry[],
): Promise<KubeObject> {
  const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, managedFields } };
  return run.context.client.patch(child.kind.resource, child.name, patch, {
    ...run.writer.writing,
    fieldManager: undefined,
  });
}

/** Unforced and guarded by resourceVersion, so it can't overwrite a value that someone else has just set. */
async function handOver(run: Run, child: Child, live: KubeObject, desired: Desired): Promise<KubeObject> {
  const handover = handoverOf(live, desired.manifest, child.options.ignore, run.writer.marks);
  const options = { ...run.writer.writing, fieldManager: run.writer.marks.handoverManager, force: false };
  return handover ? await run.context.client.apply(child.kind.resource, handover, options) : live;
}

/** Caches the answer to an apply. If even that doesn't own all that was sent, applying again would never end. */
export function acceptApplied(
  { context, memory, writer: { marks } }: Run,
  child: Child,
  answer: KubeObject,
  desired: Desired,
): void {
  const cached = context.cache.remember(child.kind.resource, answer);
  const isSettled = cached.metadata.resourceVersion === answer.metadata.resourceVersion && child.options.reconcile &&
    differenceOf(marks, cached, desired)?.is === "drifted";
  memory.children.note(child.key, { settledAt: isSettled ? ownershipHash(marks, cached, desired) : undefined });
}
