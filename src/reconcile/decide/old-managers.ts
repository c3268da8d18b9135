// The managers from before an adoption, whose fields become ours.
import { asObject, entriesOf, type Json, type JsonObject } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../kube/objects.ts";
import { isLeaf, keyFieldsOf, valueAtStep } from "../../metadata/field-set.ts";
import type { Desired } from "../../render/desired.ts";
import { rollbacksOf } from "./rollbacks.ts";

const INSTALLERS = /^(helm|kubectl)/;

/** Helm, kubectl and whoever wrote what the manifest declares. A controller that only fills in its own fields isn't one. */
export function predecessorsOf(live: KubeObject, { managed }: Desired, manager: string): ManagedFieldsEntry[] {
  const rollbacks = rollbacksOf(live, manager);
  return (live.metadata.managedFields ?? []).filter((entry) =>
    !entry.subresource && entry.manager !== manager &&
    (INSTALLERS.test(entry.manager ?? "") || rollbacks.includes(entry) || ownsPartOf(managed, asObject(entry.fieldsV1)))
  );
}

/** An apply owns the key of each list item that it reaches into, which says nothing. */
function ownsPartOf(value: Json, fields: JsonObject, keys: JsonObject = {}): boolean {
  return entriesOf(fields).some(([step, below]) => {
    const part = valueAtStep(value, step);
    if (part === undefined || step.slice(2) in keys) return false;
    return isLeaf(asObject(below)) || ownsPartOf(part, asObject(below), step.startsWith("k:") ? keyFieldsOf(step) : {});
  });
}

/**
 * The `managedFields` of `live`, with the fields of `old` in an Update entry of ours. In our Apply entry, those that the
 * manifest doesn't declare would be removed by the next apply.
 */
export function withEntriesTaken(
  live: KubeObject,
  old: readonly ManagedFieldsEntry[],
  manager: string,
): ManagedFieldsEntry[] {
  const entries = live.metadata.managedFields ?? [];
  const isTaken = (entry: ManagedFieldsEntry) =>
    old.includes(entry) || (entry.manager === manager && entry.operation === "Update" && !entry.subresource);
  // A set of fields has a meaning only in its own version.
  const taken = Map.groupBy(entries.filter(isTaken), ({ apiVersion }) => apiVersion).values().map((same) => ({
    ...same[0],
    manager,
    operation: "Update" as const,
    fieldsV1: same.map(({ fieldsV1 }) => asObject(fieldsV1)).reduce(mergeOver),
  }));
  return [...entries.filter((entry) => !isTaken(entry)), ...taken];
}
