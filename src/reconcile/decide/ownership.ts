import { jsonEqual } from "../../common/json.ts";
import { literalText } from "../../expression/expression.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf } from "../../metadata/field-set.ts";
import {
  type Marks,
  type Owner,
  OWNER_KEY,
  parseOwnerWords,
  PLACE_LABEL,
  placeOf,
  RETAIN_ANNOTATION,
  RUNTIME_LABEL,
} from "../../metadata/marks.ts";
import { anchorOf, hasReference, refersTo } from "../../metadata/references.ts";
import type { Ownership } from "../../render/desired.ts";
import type { Parent } from "./facts.ts";

/**
 * Labels alone prove nothing, because Kubernetes copies them to Endpoints and claims. `isDeclared` says that the CR
 * declares this very name, which is what lets it keep a child whose labels or managedFields were lost.
 */
export function isOurs(object: KubeObject, owner: Owner, marks: Marks, isDeclared: boolean): boolean {
  const { labels = {}, annotations = {}, managedFields = [] } = object.metadata;
  const isApplied = applyEntryOf(object, marks.manager) !== undefined;
  if (isApplied && labels[OWNER_KEY] === owner.hash) return true;
  if (!isDeclared || annotations[OWNER_KEY] !== owner.words) return false;
  if (isApplied || labels[RUNTIME_LABEL] === marks.instance) return true;
  return !labels[RUNTIME_LABEL] && !managedFields.some(({ manager }) => manager?.startsWith("orkestra"));
}

export function couldRefer({ cr }: Parent, { metadata }: Pick<KubeObject, "metadata">): boolean {
  return !cr.metadata.namespace || cr.metadata.namespace === metadata.namespace;
}

function hasPlaceLabel({ metadata }: KubeObject): boolean {
  return metadata.labels?.[PLACE_LABEL] === placeOf(metadata);
}

/** Whether an object with a child's marks lies where the child was put. A backup tool copies every mark elsewhere. */
export function isInPlace(parent: Parent, object: KubeObject): boolean {
  const { labels, namespace } = object.metadata;
  if (labels?.[PLACE_LABEL]) return hasPlaceLabel(object);
  if (namespace === undefined || namespace === parent.cr.metadata.namespace) return true;
  if (
    couldRefer(parent, object) && (hasReference(parent.cr, object) || anchorOf(parent.cr.metadata.namespace, object))
  ) {
    return true;
  }
  // A child from before there was such a label.
  return parent.revision.children.some((child) => literalText(child.namespace) === namespace);
}

/** Whether a child has lost the reference that it was given, or is the CR itself. Either way it isn't ours to delete. */
export function isOrphan(parent: Parent, child: KubeObject): boolean {
  if (child.metadata.uid === parent.cr.metadata.uid) return true;
  return couldRefer(parent, child) && !hasReference(parent.cr, child) &&
    !anchorOf(parent.cr.metadata.namespace, child) &&
    !hasPlaceLabel(child);
}

/** Whether a child has only its anchor left, as after an orphaning or a foreground deletion. */
export function hasOnlyAnchor({ cr }: Parent, child: KubeObject): boolean {
  return !!anchorOf(cr.metadata.namespace, child) && !hasReference(cr, child);
}

/** Whether an object with a declared name was the child of this CR's original, and was restored beside this one. */
export function isCopy({ cr, owner, marks, state, revision, hasHooks }: Parent, object: KubeObject): boolean {
  const { labels = {}, annotations = {}, namespace } = object.metadata;
  const [theirs, ours] = [annotations[OWNER_KEY] ?? "", owner.words].map(parseOwnerWords);
  if (theirs!.groupKind !== ours!.groupKind || theirs!.name !== ours!.name) return false;
  if (namespace !== cr.metadata.namespace || (labels[RUNTIME_LABEL] ?? marks.instance) !== marks.instance) return false;
  if (labels[PLACE_LABEL]) return !hasPlaceLabel(object);
  // Without the label, it could also be a child that a namesake elsewhere has put here.
  return state.origin !== undefined ||
    (!hasHooks && !revision.children.some((child) => child.namespace ?? child.toNamespaces));
}

/** Who holds an object that isn't ours, if anyone does. */
export function holderOf(object: KubeObject, cr: KubeObject, owner: Owner, marks: Marks): string | undefined {
  const { labels = {}, annotations = {}, ownerReferences = [] } = object.metadata;
  const controller = ownerReferences.find((reference) => reference.controller && reference.uid !== cr.metadata.uid);
  const runtime = labels[RUNTIME_LABEL];
  if (runtime && runtime !== marks.instance) return `the Orkestra instance "${runtime}"`;
  if (controller) return `${controller.kind} ${controller.name}`;
  if (!labels[OWNER_KEY] || labels[OWNER_KEY] === owner.hash) return undefined;
  return annotations[OWNER_KEY] ?? "another resource";
}

/** Whether an object has our labels, annotations and owner reference, and an Apply entry of ours. */
export function hasOwnership({ cr, marks }: Parent, live: KubeObject, ownership: Ownership): boolean {
  const { labels, annotations, ownerReferences } = live.metadata;
  return Object.entries(ownership.labels).every(([key, value]) => labels?.[key] === value) &&
    [OWNER_KEY, RETAIN_ANNOTATION].every((key) => annotations?.[key] === ownership.annotations[key]) &&
    jsonEqual(ownerReferences?.find((candidate) => refersTo(cr, candidate)), ownership.reference) &&
    applyEntryOf(live, marks.manager) !== undefined;
}
