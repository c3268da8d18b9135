import { type Marks, type Owner, OWNER_KEY, RUNTIME_LABEL } from "../plan/marks.ts";
import type { KubeObject } from "../kube/objects.ts";
import { applyEntryOf } from "./field-set.ts";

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
