// Rewrites an object's `managedFields` for one version. An entry that names a dropped version fails every later apply.
import { asObject, getKey, getPath, type Json, jsonEqual, type JsonObject } from "../../common/json.ts";
import { KEPT_PREFIX, keyOfKept } from "../../conversion/kept.ts";
import { type KubeObject, type ManagedFieldsEntry, splitApiVersion } from "../../kube/objects.ts";
import type { Path } from "../../expression/expression.ts";
import { isLeaf, stepsOf } from "../../metadata/field-set.ts";
import { type Crd, schemaOfVersion } from "../crd.ts";
import type { FieldMoves } from "./field-moves.ts";
import {
  follow,
  isAtomic,
  membersBelow,
  membersOf,
  type Place,
  schemaAtSteps,
  type Steps,
  treeOf,
} from "./owned-fields.ts";

export interface Repair {
  managedFields: ManagedFieldsEntry[];
  /** Owned fields that have no counterpart, as `spec.theme of v1alpha1`. */
  unowned: string[];
}

export function staleEntriesOf({ apiVersion, metadata }: KubeObject): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).filter((entry) => entry.apiVersion !== apiVersion);
}

/** Rewrites the entries for the version that `object` was read at. Undefined if they all name it already. */
export function repairManagedFields(object: KubeObject, crd: Crd, moves: FieldMoves): Repair | undefined {
  if (staleEntriesOf(object).length === 0) return undefined;
  const { apiVersion, metadata: { managedFields = [] } } = object;
  const to = splitApiVersion(apiVersion).version;
  const root: Place = { steps: [], value: object, schema: schemaOfVersion(crd, to) };
  const unowned = new Set<string>();
  const moved = combine(managedFields, apiVersion, (entry) => {
    const members = membersOf(entry.fieldsV1 ?? {});
    if (entry.apiVersion === apiVersion) return members;
    const from = splitApiVersion(entry.apiVersion ?? "").version;
    return members.flatMap((steps) => {
      if (steps[0] === "f:metadata") return moveMetadata(steps, root, to);
      const oldSchema = schemaAtSteps(schemaOfVersion(crd, from), steps);
      const containerOnly = isContainerOnly(steps, entry.fieldsV1, oldSchema);
      const places = moves(from, to, namedPart(steps)).flatMap((target) =>
        moveField(steps, containerOnly, target, root)
      );
      if (places.length === 0 && !containerOnly) unowned.add(`${namedPart(steps).join(".")} of ${from}`);
      return places;
    });
  });
  // With no entry left, the server invents an owner of every field, and applies conflict. Stale names are harmless.
  const entries = moved.length > 0 ? moved : combine(managedFields, apiVersion, (e) => membersOf(e.fieldsV1 ?? {}));
  return { managedFields: entries, unowned: [...unowned] };
}

/** Merges each manager's entries from different versions, since the server keeps only one for each version. */
function combine(
  entries: readonly ManagedFieldsEntry[],
  apiVersion: string,
  membersOfEntry: (entry: ManagedFieldsEntry) => Steps[],
): ManagedFieldsEntry[] {
  const groups = Map.groupBy(entries, (entry) => JSON.stringify([entry.manager, entry.operation, entry.subresource]));
  return [...groups.values()].flatMap((group) => {
    const members = group.flatMap(membersOfEntry);
    const time = group.flatMap((entry) => entry.time ?? []).sort().at(-1);
    return members.length > 0 ? [{ ...group[0], apiVersion, time, fieldsV1: treeOf(members) }] : [];
  });
}

/** Whether `steps` leads to a map or a list item whose contents have their own owners. */
function isContainerOnly(steps: Steps, fields: JsonObject | undefined, schema: Json | undefined): boolean {
  if (steps.at(-1)?.startsWith("v:")) return false;
  const isContainer = ["object", "array"].includes(String(getKey(schema, "type"))) && !isAtomic(schema);
  return isContainer || steps.at(-1)?.startsWith("k:") || !isLeaf(asObject(getPath(fields, steps)));
}

/** What the owner of `steps` comes to own of `target`, a field that `steps` is converted into. */
function moveField(steps: Steps, containerOnly: boolean, target: Path, root: Place): Steps[] {
  const path = namedPart(steps);
  const inItems = steps.slice(path.length);
  const owned = (place: Place | undefined) => !place ? [] : containerOnly ? [place.steps] : membersBelow(place);
  if (jsonEqual([...target], [...path])) return owned(follow(root, steps));

  // Where a map or a list moved whole, the end of the old path is found again below its new name.
  for (let start = 1; start < steps.length && start <= path.length; start++) {
    const inner = follow(root, [...stepsOf(target), ...steps.slice(start)]);
    if (inner) return owned(inner);
  }
  const place = follow(root, stepsOf(target));
  return containerOnly || (inItems.length > 0 && !isAtomic(place?.schema)) ? [] : owned(place);
}

/**
 * Metadata is the same in every version, except for an annotation that kept one of this version's own fields: its
 * owner gets that field. Annotations that keep the old version's fields get no owner, so no apply removes them.
 */
function moveMetadata(steps: Steps, root: Place, version: string): Steps[] {
  const [, section, key] = namedPart(steps);
  if (section !== "annotations" || !key?.startsWith(KEPT_PREFIX) || follow(root, steps)) return [steps];
  return membersBelow(root).filter((member) => {
    const path = namedPart(member);
    return path.some((_, end) => keyOfKept({ version, path: path.slice(0, end + 1) }) === key);
  });
}

/** The field names up to the first list. */
function namedPart(steps: Steps): Path {
  const end = steps.findIndex((step) => !step.startsWith("f:"));
  return steps.slice(0, end < 0 ? undefined : end).map((step) => step.slice(2));
}
