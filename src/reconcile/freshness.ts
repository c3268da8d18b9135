// Tells whether a cached CR is still current.
import { jsonEqual } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { asSeenByTemplates } from "../render/world.ts";

/** The cache doesn't show yet that the CR is being deleted. Its watch will requeue it. */
export class Superseded extends Error {}

/** Whether two copies of a CR differ in nothing but their status and our own bookkeeping. */
export function asksTheSame(a: KubeObject, b: KubeObject): boolean {
  return jsonEqual(whatIsAsked(a), whatIsAsked(b));
}

function whatIsAsked(cr: KubeObject): KubeObject {
  const { metadata: { name, uid, labels, annotations, deletionTimestamp }, status: _, ...rest } = asSeenByTemplates(cr);
  return { ...rest, metadata: { name, uid, labels, annotations, deletionTimestamp } };
}

/** Whether two versions of an object show the same spec and metadata. Its status may have moved on. */
export function isSameGeneration(a: KubeObject, b: KubeObject): boolean {
  const { uid, generation, resourceVersion } = a.metadata;
  if (uid !== b.metadata.uid || generation !== b.metadata.generation) return false;
  return resourceVersion === b.metadata.resourceVersion || jsonEqual(whatIsAsked(a).metadata, whatIsAsked(b).metadata);
}
