// Changes the labels, annotations and references that say whose a child is, and nothing else about it.
import { asObject, type JsonObject } from "../../common/json.ts";
import type { ApiResource, KubeObject, OwnerReference } from "../../kube/objects.ts";
import { applyEntryOf } from "../../metadata/field-set.ts";
import { HASH_ANNOTATION, LEFT_OVER_LABEL, OWNER_KEY, RETAIN_ANNOTATION, RUNTIME_LABEL } from "../../metadata/marks.ts";
import { anchorOf, refersTo } from "../../metadata/references.ts";
import { withOwnership } from "../../render/desired.ts";
import type { Child } from "../../render/child.ts";
import { stampsOf } from "../decide/stamps.ts";
import type { Run } from "../run.ts";

/** `more` is further metadata for the same patch. */
export async function setOwnership(
  run: Run,
  child: Child,
  live: KubeObject,
  more: JsonObject = {},
): Promise<KubeObject> {
  const { context: { client }, writer, anchor } = run;
  const { resource } = child.kind;
  const { labels, annotations, reference } = child.ownership;
  const stamps = Object.entries(stampsOf(writer, child, live)).map(([key, value]) => [key, value ?? null]);
  const references = [reference, await anchor.for(child, live)].filter((item) => item !== undefined);
  const patched = await patchOwnership(run, resource, live, references, {
    ...more,
    labels: { ...labels, ...Object.fromEntries(stamps) },
    annotations: { ...asObject(more.annotations), [RETAIN_ANNOTATION]: null, ...annotations },
  });
  // With an Apply entry of ours, applying only these would remove the contents. Without one, it is how we get one.
  if (applyEntryOf(patched, writer.marks.manager)) return patched;
  const { uid } = patched.metadata;
  // An orphaning may take a reference off meanwhile. Without one, a status that has moved on is no reason to fail.
  const resourceVersion = reference && patched.metadata.resourceVersion;
  const metadata = withOwnership({ ...child.name, uid, resourceVersion }, child.ownership);
  const object = await stamped(run, child, { apiVersion: live.apiVersion, kind: live.kind, metadata }, patched);
  return await client.apply(resource, object, { ...writer.writing, force: true });
}

/** The owner annotation stays, so that a new CR of the same name can take the child back. */
export function dropOwnership(run: Run, resource: ApiResource, live: KubeObject): Promise<KubeObject> {
  const labels = { [OWNER_KEY]: null, [RUNTIME_LABEL]: null, [LEFT_OVER_LABEL]: null };
  return patchOwnership(run, resource, live, [], { labels });
}

function patchOwnership(
  { context: { client }, writer: { cr, writing } }: Run,
  resource: ApiResource,
  live: KubeObject,
  ours: readonly OwnerReference[],
  changes: JsonObject,
): Promise<KubeObject> {
  const { resourceVersion, ownerReferences = [] } = live.metadata;
  const anchor = anchorOf(cr.metadata.namespace, live);
  const references = [...ownerReferences.filter((other) => other !== anchor && !refersTo(cr, other)), ...ours];
  const metadata = { resourceVersion, ownerReferences: references.length > 0 ? references : null, ...changes };
  return client.patch(resource, live.metadata, { metadata }, writing);
}

/** `body` as it is sent, with the labels and the anchor that are outside its hash. */
export async function stamped(run: Run, child: Child, body: KubeObject, live?: KubeObject): Promise<KubeObject> {
  const anchor = await run.anchor.for(child, live);
  const { labels, annotations, ownerReferences = [] } = body.metadata;
  const stamps = Object.entries(stampsOf(run.writer, child, live, annotations?.[HASH_ANNOTATION]))
    .flatMap(([key, value]) => value ? [[key, value]] : []);
  const metadata = {
    ...body.metadata,
    labels: { ...labels, ...Object.fromEntries(stamps) },
    ...anchor && { ownerReferences: [...ownerReferences, anchor] },
  };
  return { ...body, metadata };
}
