// Brings an existing child back to its template.
import { shortHash } from "../common/hash.ts";
import { asObject, canonicalJson, getPath, jsonEqual, withPath } from "../common/json.ts";
import { ApiError, hasCode } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { CLAIM_TEMPLATES, claimTemplateNames, type Desired } from "../plan/desired.ts";
import { HASH_ANNOTATION } from "../plan/marks.ts";
import { type Child, describe } from "../plan/render.ts";
import { applyEntryOf, lostFields } from "./field-set.ts";
import { handoverOf, needsLiveValues, withInseparable } from "./handover.ts";
import type { Pass } from "./pass.ts";
import { isImmutableError } from "./refusals.ts";
import { findSuspects, isBlamed, isReplacement, type Suspect, withSuspectsMoved } from "./takeover.ts";

export type Difference = { is: "outdated" } | { is: "drifted"; fields: string[] };

/**
 * Drift is read from ownership, never from values: the server defaults and normalises those, but a field leaves our
 * entry only when someone changes or removes it.
 */
export function differenceOf(pass: Pass, child: Child, live: KubeObject, desired: Desired): Difference | undefined {
  if (live.metadata.annotations?.[HASH_ANNOTATION] !== desired.hash) return { is: "outdated" };
  const fields = lostFields(asObject(applyEntryOf(live, pass.marks.manager)?.fieldsV1), desired.managed);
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
  const cached = pass.context.observer.remember(child.kind.resource, answer);
  pass.memory.settled?.delete(child.key);
  if (cached.metadata.resourceVersion !== answer.metadata.resourceVersion) return;
  if (child.options.reconcile && differenceOf(pass, child, cached, desired)?.is === "drifted") {
    (pass.memory.settled ??= new Map()).set(child.key, ownershipHash(pass, cached, desired));
  }
}

export async function updateChild(pass: Pass, child: Child, live: KubeObject, desired: Desired): Promise<void> {
  const { manager } = pass.marks;
  const isDrift = live.metadata.annotations?.[HASH_ANNOTATION] === desired.hash;
  let body = child.fixesClaims ? withClaimTemplates(desired, live) : desired.managed;
  let version: string | undefined;

  if (findSuspects(live, body, manager).some(({ lostItems }) => lostItems.length > 0)) {
    live = await fetchWhole(pass, child, live);
    // After a change of template, an item that we don't own may simply be new, so nothing has replaced it.
    const replacements = findSuspects(live, body, manager)
      .filter((suspect) =>
        isReplacement(suspect, live) &&
        (isDrift || suspect.steps.at(-2) === "f:containers" && ownsNoItem(suspect, live, manager))
      );
    live = await takeOver(pass, child, live, body, replacements);
  }
  if (needsLiveValues(live, desired.manifest, child.options.ignore, pass.marks)) {
    live = await handOver(pass, child, await fetchWhole(pass, child, live), desired);
    body = withInseparable(body, live, desired.manifest, child.options.ignore);
    version = live.metadata.resourceVersion;
  }

  try {
    await apply(pass, child, body, live, desired, version);
  } catch (error) {
    if (!hasCode(error, 422) || isImmutableError(error)) throw error;
    const isCause = (suspect: Suspect) => isBlamed(suspect, error.causes);
    if (!findSuspects(live, body, manager).some(isCause)) throw error;
    const whole = await fetchWhole(pass, child, live, version);
    const moved = await takeOver(pass, child, whole, body, findSuspects(whole, body, manager).filter(isCause));
    await apply(pass, child, body, moved, desired, version && moved.metadata.resourceVersion);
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

async function apply(
  pass: Pass,
  child: Child,
  body: KubeObject,
  { metadata: { uid } }: KubeObject,
  desired: Desired,
  resourceVersion: string | undefined,
): Promise<void> {
  const object = { ...body, metadata: { ...body.metadata, uid, resourceVersion } };
  const options = { fieldManager: pass.marks.manager, force: true, signal: pass.signal };
  acceptApplied(pass, child, await pass.context.client.apply(child.kind.resource, object, options), desired);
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
  const managedFields = withSuspectsMoved(live, body, suspects, pass.marks.manager);
  const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, managedFields } };
  return await pass.context.client.patch(child.kind.resource, child.name, patch, { signal: pass.signal });
}

/** Unforced and guarded by resourceVersion, so it can't overwrite a value that someone else has just set. */
async function handOver(pass: Pass, child: Child, live: KubeObject, desired: Desired): Promise<KubeObject> {
  const handover = handoverOf(live, desired.manifest, child.options.ignore, pass.marks);
  const options = { fieldManager: pass.marks.handoverManager, force: false, signal: pass.signal };
  return handover ? await pass.context.client.apply(child.kind.resource, handover, options) : live;
}
