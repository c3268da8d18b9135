// Brings an existing child back to its template.
import { shortHash } from "../common/hash.ts";
import { asObject, canonicalJson, getPath, type Json, jsonEqual, withPath } from "../common/json.ts";
import { ApiError, hasCode } from "../kube/errors.ts";
import type { KubeObject, ManagedFieldsEntry } from "../kube/objects.ts";
import { applyEntryOf, lostFields } from "../metadata/field-set.ts";
import { HASH_ANNOTATION } from "../metadata/marks.ts";
import { CLAIM_TEMPLATES, claimTemplateNames, type Desired } from "../render/desired.ts";
import { type Child, describe } from "../render/render.ts";
import { handoverOf, needsLiveValues, withInseparable } from "./handover.ts";
import type { Pass } from "./pass.ts";
import { isImmutableError, isOutdated } from "./refusals.ts";
import { stamped } from "./stamps.ts";
import {
  findReplacements,
  findSuspects,
  isBlamed,
  type Suspect,
  withoutStandIn,
  withSuspectsMoved,
} from "./takeover.ts";

const HASH_FIELD = `metadata.annotations.${HASH_ANNOTATION}`;

export type Difference = { is: "outdated" } | { is: "drifted"; fields: string[] };

/**
 * Drift is read from ownership, never from values: the server defaults and normalises those, but a field leaves our
 * entry only when someone changes or removes it.
 */
export function differenceOf(pass: Pass, child: Child, live: KubeObject, desired: Desired): Difference | undefined {
  const fields = lostFields(asObject(applyEntryOf(live, pass.marks.manager)?.fieldsV1), desired.managed);
  if (live.metadata.annotations?.[HASH_ANNOTATION] !== desired.hash) {
    // A hash that we didn't write is no sign of a new template: someone has replaced the whole object.
    return fields.includes(HASH_FIELD) ? { is: "drifted", fields } : { is: "outdated" };
  }
  if (fields.length === 0 || pass.memory.settled?.get(child.key) === ownershipHash(pass, live, desired)) {
    return undefined;
  }
  return { is: "drifted", fields };
}

function ownershipHash(pass: Pass, live: KubeObject, desired: Desired): string {
  return shortHash(desired.hash + canonicalJson(applyEntryOf(live, pass.marks.manager)?.fieldsV1 ?? null));
}

/** Caches the answer to an apply. If even that doesn't own all that was sent, applying again would never end. */
export function acceptApplied(pass: Pass, child: Child, answer: KubeObject, desired: Desired): void {
  const cached = pass.context.cache.remember(child.kind.resource, answer);
  pass.memory.settled?.delete(child.key);
  if (cached.metadata.resourceVersion !== answer.metadata.resourceVersion) return;
  if (child.options.reconcile && differenceOf(pass, child, cached, desired)?.is === "drifted") {
    (pass.memory.settled ??= new Map()).set(child.key, ownershipHash(pass, cached, desired));
  }
}

/** Returns false where it is known that only the record of ownership changed. */
export async function updateChild(pass: Pass, child: Child, live: KubeObject, desired: Desired): Promise<boolean> {
  const { ignore } = child.options;
  const body = child.fixesClaims ? withClaimTemplates(desired, live) : desired.managed;
  live = await takeOverReplacements(pass, child, await dismissStandIn(pass, child, live), body, desired);
  if (!needsLiveValues(live, desired.manifest, ignore, pass.marks)) {
    await applyOverRivals(pass, child, { body, live, desired });
    return true;
  }
  live = await handOver(pass, child, await fetchWhole(pass, child, live), desired);
  const answer = await applyOverRivals(pass, child, {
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
export async function checkCreatable(pass: Pass, child: Child, { manifest }: Desired): Promise<void> {
  try {
    await pass.context.client.create(child.kind.resource, manifest, { ...pass.writing, dryRun: true });
  } catch (error) {
    const clashesWithItself = hasCode(error, 422) && error.causes.length > 0 &&
      error.causes.every(({ message = "" }) => message.includes("already allocated"));
    if (!hasCode(error, 409) && !clashesWithItself) throw error;
  }
}

async function takeOverReplacements(
  pass: Pass,
  child: Child,
  cached: KubeObject,
  body: KubeObject,
  { hash }: Desired,
): Promise<KubeObject> {
  const { manager } = pass.marks;
  // After a change of template, an item that we don't own may simply be new, so nothing has replaced it.
  const suspectsIn = (live: KubeObject) =>
    findSuspects(live, body, manager).filter((suspect) =>
      suspect.lostItems.length > 0 &&
      (live.metadata.annotations?.[HASH_ANNOTATION] === hash ||
        (suspect.steps.at(-2) === "f:containers" && ownsNoItem(suspect, live, manager)))
    );
  if (suspectsIn(cached).length === 0) return cached;
  const live = await fetchWhole(pass, child, cached);
  return takeOver(pass, child, live, body, findReplacements(suspectsIn(live), live));
}

interface Write {
  readonly body: KubeObject;
  readonly live: KubeObject;
  readonly desired: Desired;
  /** The body repeats live values, so it may land only on the version that they came from. */
  readonly isGuarded?: boolean;
}

/** Applies, and if another manager's field makes the result invalid, takes that field over and applies again. */
async function applyOverRivals(pass: Pass, child: Child, write: Write): Promise<KubeObject> {
  const { body, live, desired, isGuarded } = write;
  const { manager } = pass.marks;
  try {
    return await apply(pass, child, write);
  } catch (error) {
    if (!hasCode(error, 422) || isImmutableError(error) || isOutdated(error)) throw error;
    if (findSuspects(live, body, manager).length === 0) throw error;
    const whole = await fetchWhole(pass, child, live, isGuarded ? live.metadata.resourceVersion : undefined);
    const blamed = findSuspects(whole, body, manager).filter((suspect) => isBlamed(suspect, error.causes, whole));
    if (blamed.length === 0) throw error;
    // A template that is invalid by itself is no reason to take anything from anyone.
    await checkCreatable(pass, child, desired).catch((refusal) => {
      if (!hasCode(refusal, 403)) throw refusal;
    });
    return apply(pass, child, { ...write, live: await takeOver(pass, child, whole, body, blamed) });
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

async function apply(pass: Pass, child: Child, { body, live, desired, isGuarded }: Write): Promise<KubeObject> {
  const { uid, resourceVersion } = live.metadata;
  const object = { ...body, metadata: { ...body.metadata, uid, ...isGuarded && { resourceVersion } } };
  const options = { ...pass.writing, force: true };
  const answer = await pass.context.client.apply(
    child.kind.resource,
    await stamped(pass, child, object, live),
    options,
  );
  acceptApplied(pass, child, answer, desired);
  return answer;
}

/** The untrimmed object, if it is still the one that we looked at. */
async function fetchWhole(pass: Pass, child: Child, live: KubeObject, version?: string): Promise<KubeObject> {
  const whole = await pass.context.client.get(child.kind.resource, child.name, { signal: pass.signal });
  if (whole && whole.metadata.uid === live.metadata.uid && (!version || whole.metadata.resourceVersion === version)) {
    return whole;
  }
  throw new ApiError(409, `${describe(child)} changed while it was being updated`);
}

async function takeOver(
  pass: Pass,
  child: Child,
  live: KubeObject,
  body: KubeObject,
  suspects: Suspect[],
): Promise<KubeObject> {
  if (suspects.length === 0) return live;
  return await setOwnership(pass, child, live, withSuspectsMoved(live, body, suspects, pass.marks.manager));
}

async function dismissStandIn(pass: Pass, child: Child, cached: KubeObject): Promise<KubeObject> {
  if (!withoutStandIn(cached, pass.marks.manager)) return cached;
  const live = await fetchWhole(pass, child, cached);
  const managedFields = withoutStandIn(live, pass.marks.manager);
  return managedFields ? setOwnership(pass, child, live, managedFields) : live;
}

function setOwnership(
  pass: Pass,
  child: Child,
  live: KubeObject,
  managedFields: ManagedFieldsEntry[],
): Promise<KubeObject> {
  const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, managedFields } };
  return pass.context.client.patch(child.kind.resource, child.name, patch, {
    ...pass.writing,
    fieldManager: undefined,
  });
}

/** Unforced and guarded by resourceVersion, so it can't overwrite a value that someone else has just set. */
async function handOver(pass: Pass, child: Child, live: KubeObject, desired: Desired): Promise<KubeObject> {
  const handover = handoverOf(live, desired.manifest, child.options.ignore, pass.marks);
  const options = { ...pass.writing, fieldManager: pass.marks.handoverManager, force: false };
  return handover ? await pass.context.client.apply(child.kind.resource, handover, options) : live;
}
