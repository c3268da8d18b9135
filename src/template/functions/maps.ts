import { UserError } from "../../common/errors.ts";
import { entriesOf, getKey, isObject, type Json, type JsonObject, setKey } from "../../common/json.ts";
import { type Budget, measure } from "../budget.ts";
import { fixed, type Functions, type TemplateFunction, variadic } from "../signature.ts";
import { isTrue, printValue, sortedEntries, typeName } from "../values.ts";

function keyOf(value: Json): string {
  if (typeof value === "object") throw new UserError(`A key must be a string, got ${typeName(value)}`);
  return printValue(value);
}

function dict(items: readonly Json[]): JsonObject {
  if (items.length % 2 === 1) throw new UserError("The last key has no value");
  const map: JsonObject = {};
  for (let index = 0; index < items.length; index += 2) setKey(map, keyOf(items[index]!), items[index + 1]!);
  return map;
}

/** Follows map keys and list indexes. Anything that isn't there is missing, never an error. */
function get(root: Json, keys: readonly Json[]): Json | undefined {
  let value: Json | undefined = root;
  for (const key of keys) {
    if (key === null) return undefined;
    value = Array.isArray(value) && typeof key === "number" ? value[key] : getKey(value, keyOf(key));
  }
  return value;
}

function dig(args: readonly Json[]): Json {
  return get(args.at(-1)!, args.slice(0, -2)) ?? args.at(-2)!;
}

function filterKeys(map: JsonObject, keys: readonly string[], keep: boolean): JsonObject {
  const named = new Set(keys);
  return Object.fromEntries(entriesOf(map).filter(([key]) => named.has(key) === keep));
}

function mergeTwo(base: JsonObject, other: JsonObject, overwrite: boolean): JsonObject {
  const merged = { ...base };
  for (const [key, value] of entriesOf(other)) {
    const existing = getKey(base, key);
    if (isObject(existing) && isObject(value)) setKey(merged, key, mergeTwo(existing, value, overwrite));
    else if (overwrite || existing === undefined || (!isTrue(existing) && value !== null)) setKey(merged, key, value);
  }
  return merged;
}

function merger(overwrite: boolean): TemplateFunction {
  return variadic(["map"], "map", (first, others, budget: Budget) =>
    others.reduce((merged, other) => {
      measure([merged, other], budget);
      return mergeTwo(merged, other, overwrite);
    }, first));
}

export const MAPS: Functions = {
  dict: variadic([], "any", dict),
  get: variadic(["any", "any"], "any", (root, key, more) => get(root, [key, ...more])),
  dig: variadic(["any", "any", "any"], "any", (a, b, c, more) => dig([a, b, c, ...more])),
  hasKey: fixed(["any", "string"], (map, key) => {
    if (map !== null && !isObject(map)) throw new UserError(`Cannot look for a key in ${typeName(map)}`);
    return getKey(map, key) !== undefined;
  }),
  keys: variadic(["map"], "map", (first, more) => [first, ...more].flatMap(sortedEntries).map(([key]) => key)),
  values: fixed(["map"], (map) => sortedEntries(map).map(([, value]) => value)),
  pick: variadic(["map"], "string", (map, keys) => filterKeys(map, keys, true)),
  omit: variadic(["map"], "string", (map, keys) => filterKeys(map, keys, false)),
  pluck: variadic(
    ["string"],
    "map",
    (key, maps) => maps.map((map) => getKey(map, key)).filter((value) => value !== undefined),
  ),
  set: fixed(["map", "string", "any"], (map, key, value) => ({ ...map, [key]: value })),
  unset: fixed(["map", "string"], (map, key) => filterKeys(map, [key], false)),
  merge: merger(false),
  mergeOverwrite: merger(true),
  // Nothing is ever changed in place, so a value serves as its own copy.
  deepCopy: fixed(["any"], (value) => value),
};
