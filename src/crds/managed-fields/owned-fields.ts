// Takes a `fieldsV1` tree apart into the places that it owns, and finds those places in another version.
import {
  asList,
  asObject,
  canonicalJson,
  entriesOf,
  getKey,
  isObject,
  type Json,
  type JsonObject,
} from "../../common/json.ts";
import { schemaOfKey } from "../../conversion/schema.ts";
import { isLeaf, valueAtStep } from "../../metadata/field-set.ts";

/** Steps as `fieldsV1` spells them: `f:name`, `k:{…}` or `v:…`. */
export type Steps = readonly string[];

/** A value in an object, with its schema and the way to it. */
export interface Place {
  steps: Steps;
  value: Json;
  schema: Json | undefined;
}

export function membersOf(fields: JsonObject, above: Steps = []): Steps[] {
  return entriesOf(fields).flatMap(([step, below]) => {
    if (step === ".") return [above];
    return isLeaf(asObject(below)) ? [[...above, step]] : membersOf(asObject(below), [...above, step]);
  });
}

export function treeOf(members: readonly Steps[]): JsonObject {
  const deeper = members.filter((steps) => steps.length > 0);
  const tree: JsonObject = deeper.length > 0 && deeper.length < members.length ? { ".": {} } : {};
  for (const [step, group] of Map.groupBy(deeper, (steps) => steps[0]!)) {
    tree[step] = treeOf(group.map((steps) => steps.slice(1)));
  }
  return tree;
}

/** Whether the API server records one owner for the whole of such a value. */
export function isAtomic(schema: Json | undefined): boolean {
  const { type, "x-kubernetes-list-type": listType = "atomic", ...rest } = asObject(schema);
  if (type === "array") return listType === "atomic";
  if (type === "object") return rest["x-kubernetes-map-type"] === "atomic";
  return type !== undefined || rest["x-kubernetes-int-or-string"] === true;
}

export function schemaAtSteps(root: Json | undefined, steps: Steps): Json | undefined {
  return steps.reduce<Json | undefined>(
    (schema, step) => schema && (step.startsWith("f:") ? schemaOfKey(schema, step.slice(2)) : getKey(schema, "items")),
    root,
  );
}

/** Follows `steps` down from a place. It stops early at a value that is owned whole, if the rest is inside that. */
export function follow(from: Place, steps: Steps): Place | undefined {
  let place = from;
  let whole: Place | undefined;
  for (const step of steps) {
    const value = valueAtStep(place.value, step);
    if (value === undefined) return undefined;
    if (isWhole(place)) whole ??= place;
    place = step.startsWith("f:") ? fieldOf(place, step.slice(2), value) : itemOf(place, value);
  }
  return whole ?? place;
}

/** What a manager owns after applying the whole of a value. */
export function membersBelow(place: Place): Steps[] {
  const { value, steps } = place;
  if (isWhole(place)) return [steps];
  if (Array.isArray(value)) {
    const items = value.map((item) => itemOf(place, item));
    return items.flatMap((item) =>
      item.steps.at(-1)!.startsWith("k:") ? [item.steps, ...membersBelow(item)] : [item.steps]
    );
  }
  return entriesOf(asObject(value)).flatMap(([key, item]) => membersBelow(fieldOf(place, key, item)));
}

function isWhole({ value, schema }: Place): boolean {
  if (Array.isArray(value)) return getKey(schema, "type") !== "array" || isAtomic(schema);
  return !isObject(value) || isAtomic(schema);
}

function fieldOf({ steps, schema }: Place, key: string, value: Json): Place {
  return { steps: [...steps, `f:${key}`], value, schema: schemaOfKey(schema, key) };
}

/** The item is named as this version's schema names it, which may be by other keys than before. */
function itemOf({ steps, schema }: Place, value: Json): Place {
  const keys = asList(getKey(schema, "x-kubernetes-list-map-keys")).map(String);
  const step = keys.length > 0
    ? `k:${canonicalJson(Object.fromEntries(keys.map((key) => [key, getKey(value, key)])))}`
    : `v:${canonicalJson(value)}`;
  return { steps: [...steps, step], value, schema: getKey(schema, "items") };
}
