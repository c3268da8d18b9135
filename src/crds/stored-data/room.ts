// Finds the fields that a CRD's schema would drop, by the API server's rules for pruning.
import { asObject, entriesOf, getKey, isObject, type Json, jsonEqual, type JsonObject } from "../../common/json.ts";
import { hasType, typesOf } from "../../conversion/schema.ts";
import { IDENTITY_KEYS } from "../../conversion/step.ts";
import { withDefaults } from "../../schema/defaults.ts";

const OPEN = "x-kubernetes-preserve-unknown-fields";
const EMBEDDED = "x-kubernetes-embedded-resource";
export const ANYTHING: JsonObject = { [OPEN]: true, nullable: true };
/** `additionalProperties: true` keeps every key, but empties any map below it. */
const ANYTHING_FLAT: JsonObject = { nullable: true };

/** The step to every item of a list. */
export const ITEMS = "[]";
/** The step to every key that a schema doesn't name. */
const OTHER_KEYS = "*";

export interface Misfit {
  readonly path: readonly string[];
  /** If false, the value is kept but has the wrong type, which makes every apply to the object fail. */
  readonly isPruned: boolean;
}

/** As in `spec.authors[].name`. */
export function fieldName(path: readonly string[]): string {
  return path.join(".").replaceAll(`.${ITEMS}`, ITEMS);
}

/** Whether `field` is `outer`, or lies inside it. Both are as `fieldName` gives them. */
export function isWithin(field: string, outer: string): boolean {
  const [inner, steps] = [field, outer].map((name) => name.replaceAll(ITEMS, `.${ITEMS}`).split("."));
  return steps!.every((step, index) => step === inner![index] || (step === OTHER_KEYS && index < inner!.length));
}

/** The fields that an object of the schema `from` may have, and that `to` would prune or give another type. */
export function fieldsWithoutRoom(from: Json | undefined, to: Json | undefined): string[] {
  return [...narrowings(rootOf(from), rootOf(to), [])].map(fieldName);
}

/** The values that one object would lose. Pruned defaults don't count, since the old schema would restore them. */
export function misfitsOf(object: JsonObject, from: Json | undefined, to: Json | undefined): Misfit[] {
  return [...misfits(object, rootOf(from), rootOf(to), [])];
}

function rootOf(schema: Json | undefined): JsonObject {
  const root = isObject(schema) ? schema : ANYTHING;
  const identity = Object.fromEntries(IDENTITY_KEYS.map((key) => [key, ANYTHING]));
  return { ...root, type: "object", nullable: false, properties: { ...asObject(root.properties), ...identity } };
}

/** Undefined if the key is pruned. Without `key`, the schema of any that isn't named. */
function schemaOfKey(schema: JsonObject, key?: string): JsonObject | undefined {
  if (key !== undefined && schema[EMBEDDED] && IDENTITY_KEYS.includes(key)) return ANYTHING;
  const declared = (key === undefined ? undefined : getKey(schema.properties, key)) ?? schema.additionalProperties;
  if (declared !== undefined) return isObject(declared) ? declared : ANYTHING_FLAT;
  return schema[OPEN] ? ANYTHING : undefined;
}

function schemaOfItems(schema: JsonObject): JsonObject {
  if (!isObject(schema.items)) return schema[OPEN] ? ANYTHING : ANYTHING_FLAT;
  return schema[OPEN] ? { ...schema.items, [OPEN]: true } : schema.items;
}

function* narrowings(from: JsonObject | undefined, to: JsonObject | undefined, path: string[]): Generator<string[]> {
  if (!from || to === ANYTHING || jsonEqual(from, to)) return;
  if (!to || !takesTypesOf(from, to) || (from[OPEN] && to === ANYTHING_FLAT)) return yield path;
  const mayBe = (type: string) => typesOf(from).length === 0 || from.type === type;
  if (mayBe("object")) {
    const named = [...Object.keys({ ...asObject(from.properties), ...asObject(to.properties) })];
    for (const key of new Set([...named, ...from[EMBEDDED] ? IDENTITY_KEYS : []])) {
      yield* narrowings(schemaOfKey(from, key), schemaOfKey(to, key), [...path, key]);
    }
    yield* narrowings(schemaOfKey(from), schemaOfKey(to), [...path, OTHER_KEYS]);
  }
  if (mayBe("array")) yield* narrowings(schemaOfItems(from), schemaOfItems(to), [...path, ITEMS]);
}

function takesTypesOf(from: JsonObject, to: JsonObject): boolean {
  if (from.nullable && !to.nullable) return false;
  const [given, taken] = [typesOf(from), typesOf(to)];
  const isTaken = (type: string) => taken.includes(type) || (type === "integer" && taken.includes("number"));
  return taken.length === 0 || (given.length > 0 && given.every(isTaken));
}

function* misfits(value: Json, from: JsonObject, to: JsonObject | undefined, path: string[]): Generator<Misfit> {
  if (to === ANYTHING) return;
  if (!to) {
    const isDefault = from.default !== undefined && jsonEqual(value, withDefaults(from.default, from));
    if (!isDefault) yield { path, isPruned: true };
  } else if (value === null) {
    if (!to.nullable && from.nullable) yield { path, isPruned: true };
  } else if (!hasType(value, to)) {
    if (hasType(value, from)) yield { path, isPruned: false };
  } else if (Array.isArray(value)) {
    for (const item of value) yield* misfits(item, schemaOfItems(from), schemaOfItems(to), [...path, ITEMS]);
  } else if (isObject(value)) {
    for (const [key, item] of entriesOf(value)) {
      const before = schemaOfKey(from, key);
      if (before) yield* misfits(item, before, schemaOfKey(to, key), [...path, key]);
    }
  }
}
