// Changes what ties a child to its CR, and nothing else about it.
import { jsonEqual, type JsonObject } from "../common/json.ts";
import type { ApiResource, KubeObject, OwnerReference } from "../kube/objects.ts";
import { applyEntryOf } from "../metadata/field-set.ts";
import { LEFT_OVER_LABEL, OWNER_KEY, RETAIN_ANNOTATION, RUNTIME_LABEL } from "../metadata/marks.ts";
import { anchorOf, refersTo } from "../metadata/references.ts";
import { type Ownership, withOwnership } from "../render/desired.ts";
import type { Child } from "../render/render.ts";
import type { Pass } from "./pass.ts";
import { anchorFor, stamped, stampsOf } from "./stamps.ts";

export function isTied(pass: Pass, live: KubeObject, { labels, annotations, reference }: Ownership): boolean {
  const { metadata } = live;
  return Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value) &&
    [OWNER_KEY, RETAIN_ANNOTATION].every((key) => metadata.annotations?.[key] === annotations[key]) &&
    jsonEqual(metadata.ownerReferences?.find((candidate) => refersTo(pass.cr, candidate)), reference) &&
    applyEntryOf(live, pass.marks.manager) !== undefined;
}

export async function tie(pass: Pass, child: Child, live: KubeObject): Promise<KubeObject> {
  const { resource } = child.kind;
  const { labels, annotations, reference } = child.ownership;
  const stamps = Object.entries(stampsOf(pass, child, live)).map(([key, value]) => [key, value ?? null]);
  const references = [reference, await anchorFor(pass, child, live)].filter((item) => item !== undefined);
  const patched = await patchTies(pass, resource, live, references, {
    labels: { ...labels, ...Object.fromEntries(stamps) },
    annotations: { [RETAIN_ANNOTATION]: null, ...annotations },
  });
  // With an Apply entry of ours, applying only the ties would remove the contents. Without one, it is how we get one.
  if (applyEntryOf(patched, pass.marks.manager)) return patched;
  const { uid, resourceVersion } = patched.metadata;
  const object = {
    apiVersion: live.apiVersion,
    kind: live.kind,
    metadata: withOwnership({ ...child.name, uid, resourceVersion }, child.ownership),
  };
  const options = { ...pass.writing, force: true };
  return await pass.context.client.apply(resource, await stamped(pass, child, object, patched), options);
}

/** The owner annotation stays, so that a new CR of the same name can take the child back. */
export function untie(pass: Pass, resource: ApiResource, live: KubeObject): Promise<KubeObject> {
  const labels = { [OWNER_KEY]: null, [RUNTIME_LABEL]: null, [LEFT_OVER_LABEL]: null };
  return patchTies(pass, resource, live, [], { labels });
}

function patchTies(
  pass: Pass,
  resource: ApiResource,
  live: KubeObject,
  ours: readonly OwnerReference[],
  changes: JsonObject,
): Promise<KubeObject> {
  const { resourceVersion, ownerReferences = [] } = live.metadata;
  const anchor = anchorOf(pass.cr.metadata.namespace, live);
  const references = [...ownerReferences.filter((other) => other !== anchor && !refersTo(pass.cr, other)), ...ours];
  const metadata = { resourceVersion, ownerReferences: references.length > 0 ? references : null, ...changes };
  return pass.context.client.patch(resource, live.metadata, { metadata }, pass.writing);
}
