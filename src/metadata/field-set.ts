// Reads `fieldsV1`, the tree in which the API server records which fields a manager owns.
import {
  asObject,
  entriesOf,
  getKey,
  getPath,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
  parseJson,
} from "../common/json.ts";
import type { KubeObject, ManagedFieldsEntry } from "../kube/objects.ts";

export function applyEntryOf(object: KubeObject, manager: string): ManagedFieldsEntry | undefined {
  return object.metadata.managedFields?.find((entry) => entry.manager === manager && entry.operation === "Apply");
}

/** A leaf owns its whole value. */
export function isLeaf(fields: JsonObject): boolean {
  for (const _ in fields) return false;
  return true;
}

/** The key fields that a `k:{…}` step names. */
export function keyFieldsOf(step: string): JsonObject {
  return asObject(parseJson(step.slice(2)));
}

/** Whether a step names this list item. A key field that the item leaves out has the server's default. */
export function namesItem(step: string, item: Json): boolean {
  if (step.startsWith("v:")) return jsonEqual(parseJson(step.slice(2)), item);
  if (!step.startsWith("k:")) return false;
  return entriesOf(keyFieldsOf(step)).every(([key, value]) => {
    const written = getKey(item, key) ?? (key === "protocol" ? "TCP" : value);
    return jsonEqual(written, value);
  });
}

export function stepOfItem(fields: JsonObject, item: Json): string | undefined {
  return Object.keys(fields).find((step) => namesItem(step, item));
}

/** Values that hold nothing are never recorded as owned. */
function isHollow(value: Json): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return value === null || (isObject(value) && entriesOf(value).every(([, item]) => isHollow(item)));
}

const NEVER_OWNED = new Set(["apiVersion", "kind", "metadata.name", "metadata.namespace"]);

/** The paths in `desired` that `fields` no longer covers, because someone changed or removed them. */
export function lostFields(fields: JsonObject, desired: Json, path = "", lost: string[] = []): string[] {
  const parts = Array.isArray(desired)
    ? desired.map((item, index) => ({ item, step: stepOfItem(fields, item), path: `${path}[${index}]` }))
    : entriesOf(asObject(desired)).map(([key, item]) => ({
      item,
      step: `f:${key}`,
      path: path ? `${path}.${key}` : key,
    }));
  for (const part of parts) {
    const owned = part.step === undefined ? undefined : getKey(fields, part.step);
    if (isObject(owned)) {
      if (!isLeaf(owned)) lostFields(owned, part.item, part.path, lost);
    } else if (isObject(part.item) && !Array.isArray(desired)) lostFields({}, part.item, part.path, lost);
    else if (!isHollow(part.item) && !NEVER_OWNED.has(part.path)) lost.push(part.path);
  }
  return lost;
}

/**
 * A free-form map that lost all our keys is recorded just like a value that we own whole. This tells the two apart,
 * by marking the first as a map with no owned keys.
 */
export function markEmptiedMaps(fields: JsonObject, live: Json | undefined, others: readonly JsonObject[]): JsonObject {
  if (isLeaf(fields)) {
    const isEmptied = isObject(live) && (isLeaf(live) || others.some((other) => !isLeaf(other)));
    return isEmptied ? { ".": {} } : fields;
  }
  return Object.fromEntries(
    entriesOf(fields).map(([step, below]) => [
      step,
      markEmptiedMaps(asObject(below), valueAtStep(live, step), others.map((other) => other[step]).filter(isObject)),
    ]),
  );
}

export function valueAtStep(value: Json | undefined, step: string): Json | undefined {
  if (Array.isArray(value)) return value.find((item) => namesItem(step, item));
  return step.startsWith("f:") ? getKey(value, step.slice(2)) : undefined;
}

/** The part of `value` that `fields` owns, with the keys of the list items on the way. */
export function ownedPart(value: Json, fields: JsonObject): Json {
  if (isLeaf(fields)) return value;
  if (Array.isArray(value)) {
    return value.flatMap((item) => {
      const step = stepOfItem(fields, item);
      if (step === undefined) return [];
      const part = ownedPart(item, asObject(fields[step]));
      return [step.startsWith("k:") ? { ...keyFieldsOf(step), ...asObject(part) } : part];
    });
  }
  return Object.fromEntries(
    entriesOf(asObject(value)).flatMap(([key, item]) => {
      const below = fields[`f:${key}`];
      return isObject(below) ? [[key, ownedPart(item, below)]] : [];
    }),
  );
}

/** `fields` without all that `taken` holds. */
export function subtract(fields: JsonObject, taken: JsonObject): JsonObject {
  return Object.fromEntries(
    entriesOf(fields).flatMap(([step, below]) => {
      const takenBelow = taken[step];
      if (step === ".") return [];
      if (!isObject(takenBelow)) return [[step, below]];
      const rest = subtract(asObject(below), takenBelow);
      return isLeaf(rest) ? [] : [[step, rest]];
    }),
  );
}

export function conditionFieldsOf(entry: ManagedFieldsEntry | undefined): JsonObject | undefined {
  return getPath(entry?.fieldsV1, ["f:status", "f:conditions"]) as JsonObject | undefined;
}
