// Cuts cached objects down to what is read.
import { asObject, getKey, getPath, withPath } from "../common/json.ts";
import { declaredKind } from "../compile/child-declaration.ts";
import { suppliersOf } from "../compile/child-graph.ts";
import { stepsOf } from "../compile/operations/operation.ts";
import type { Revision } from "../compile/revision.ts";
import type { Path } from "../expression/expression.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { type KubeObject, type ManagedFieldsEntry, splitApiVersion } from "../kube/objects.ts";
import { SELECTOR } from "../metadata/controlled.ts";
import { conditionFieldsOf, markEmptiedMaps } from "../metadata/field-set.ts";
import { ADOPTED_LABEL, CLAIM_POLICY, groupKindOf, type Marks, SECRET } from "../metadata/marks.ts";
import { RESTART_PATH } from "../metadata/rotation.ts";
import { SELECTED_INSTANCE } from "../render/child.ts";
import { outlineOf } from "./outline.ts";

/** What readiness, autoscaling, selectors and the care for claims look at. */
const ALWAYS_READ: readonly Path[] = [
  ["status"],
  ["spec", "replicas"],
  ["spec", "updateStrategy"],
  ["spec", "scaleTargetRef"],
  ["spec", "volumeClaimTemplates"],
  CLAIM_POLICY,
  SELECTED_INSTANCE,
];

export const WHOLE: readonly Path[] = [[]];

export function trimChild(object: KubeObject, paths: readonly Path[], marks: Marks): KubeObject {
  const metadata = { ...object.metadata, managedFields: ownershipOf(object, marks) };
  if (paths.some((path) => path.length === 0)) return { ...object, metadata };
  let trimmed: KubeObject = { apiVersion: object.apiVersion, kind: object.kind, metadata, ...outlineOf(object) };
  // An adopted child's selectors and names are read when it is rendered.
  const inherited = metadata.labels?.[ADOPTED_LABEL] ? [["spec"]] : [];
  for (const path of [...ALWAYS_READ, ...inherited, ...paths]) {
    // Lists are kept whole, so that indexes keep their meaning.
    const list = path.findIndex((_, end) => Array.isArray(getPath(object, path.slice(0, end))));
    const kept = list < 0 ? path : path.slice(0, list);
    const value = getPath(object, kept);
    if (value !== undefined && kept[0] !== "metadata") trimmed = withPath(trimmed, kept, value);
  }
  return trimmed;
}

function ownershipOf(object: KubeObject, marks: Marks): ManagedFieldsEntry[] {
  const entries = (object.metadata.managedFields ?? []).filter(({ subresource }) => subresource !== "status");
  if (isBuiltinGroup(splitApiVersion(object.apiVersion).group)) return entries;
  return entries.map((entry) => {
    if (entry.manager !== marks.manager || !entry.fieldsV1) return entry;
    const others = entries.filter((other) => other !== entry).map(({ fieldsV1 }) => asObject(fieldsV1));
    return { ...entry, fieldsV1: markEmptiedMaps(entry.fieldsV1, object, others) };
  });
}

/** Drops the record of ownership, which is most of an object's size, but for a status manager's and its rivals'. */
export function trimOwnership(object: KubeObject, manager?: string): KubeObject {
  const managedFields = object.metadata.managedFields?.filter((entry) =>
    manager &&
    (entry.manager === manager ||
      (conditionFieldsOf(entry) && !isBuiltinGroup(splitApiVersion(object.apiVersion).group)))
  );
  return {
    ...object,
    metadata: { ...object.metadata, managedFields: managedFields?.length ? managedFields : undefined },
  };
}

/** A pod as templates see it. Of a ReplicaSet or a Job above one, only what leads to its pods. */
export function trimControlled({ apiVersion, kind, metadata, spec, status }: KubeObject): KubeObject {
  const { name, namespace, uid, resourceVersion, ownerReferences } = metadata;
  const identity = { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion, ownerReferences } };
  if (kind !== "Pod") return { ...identity, spec: { selector: getKey(spec, "selector") } };
  const { labels, creationTimestamp, deletionTimestamp } = metadata;
  const shown = { ...identity.metadata, labels, creationTimestamp, deletionTimestamp };
  return { ...identity, metadata: shown, spec: { nodeName: getKey(spec, "nodeName") }, status };
}

/** The paths that a revision reads from its children of one kind. */
export function pathsRead(revision: Revision, groupKind: string): readonly Path[] {
  const ofKind = revision.children.filter((child) => {
    const kind = declaredKind(child);
    return !kind || groupKindOf(kind) === groupKind;
  });
  const paths: Path[] = ofKind.some(({ showsPods }) => showsPods) ? [SELECTOR, ["spec", "nodeName"]] : [];
  const watched = revision.children.flatMap(({ watched }) => watched ?? []);
  if (ofKind.some((child) => child.tls || watched.includes(child))) return WHOLE;
  if (ofKind.some(({ watched }) => watched?.length)) paths.push(RESTART_PATH);
  // A step's Job may repeat a value in its message, and only a known one can be masked.
  if (groupKind === SECRET && stepsOf(revision.operations, "job").length > 0) paths.push(["data"]);
  for (const [root, key, ...below] of revision.reads) {
    if (root === undefined) return WHOLE;
    if (root === "self" && ofKind.some(({ readyWhen }) => readyWhen.length > 0)) {
      paths.push(key === undefined ? [] : [key, ...below]);
    }
    if (root !== "children") continue;
    if (key === undefined || ofKind.some((child) => !declaredKind(child))) return WHOLE;
    for (const child of suppliersOf(key, revision.children).filter((supplier) => ofKind.includes(supplier))) {
      const isOne = child.id === key
        ? !child.forEach && !child.toNamespaces
        : key === declaredKind(child)?.kind.toLowerCase();
      paths.push(isOne ? below : below.slice(1));
    }
  }
  return paths;
}
