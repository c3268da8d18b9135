// Asks the server about a CR before a step that a stale cache would make harmful.
import { jsonEqual } from "../common/json.ts";
import { ApiError } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { asSeenByTemplates } from "../render/world.ts";
import type { Pass } from "./pass.ts";

/** The cache doesn't show yet that the CR is being deleted. Its watch will requeue it. */
export class Superseded extends Error {}

function fetchCr({ context: { client }, kind, cr, signal }: Pass): Promise<KubeObject | undefined> {
  return client.get(kind.resource, cr.metadata, { signal });
}

/** For before a reference is put back. If `--cascade=orphan` has just removed it, that would undo the orphaning. */
export async function confirmAlive(pass: Pass): Promise<void> {
  const fresh = await fetchCr(pass);
  if (!fresh || fresh.metadata.uid !== pass.cr.metadata.uid || fresh.metadata.deletionTimestamp) throw new Superseded();
}

/** For before a deletion, since a newer spec may want the child. */
export async function confirmUnchanged(pass: Pass): Promise<void> {
  const fresh = await fetchCr(pass);
  if (!fresh || !jsonEqual(whatIsAsked(fresh), whatIsAsked(pass.cr))) {
    throw new ApiError(409, `${pass.cr.kind} ${pass.key} changed while it was being reconciled`);
  }
}

function whatIsAsked(cr: KubeObject): KubeObject {
  const { metadata: { name, uid, labels, annotations, deletionTimestamp }, status: _, ...rest } = asSeenByTemplates(cr);
  return { ...rest, metadata: { name, uid, labels, annotations, deletionTimestamp } };
}

/** Whether two versions of an object show the same spec and metadata. Its status may have moved on. */
export function isSameRevision(a: KubeObject, b: KubeObject): boolean {
  const { uid, generation, resourceVersion } = a.metadata;
  if (uid !== b.metadata.uid || generation !== b.metadata.generation) return false;
  return resourceVersion === b.metadata.resourceVersion || jsonEqual(whatIsAsked(a).metadata, whatIsAsked(b).metadata);
}
