import { UserError } from "../../common/errors.ts";
import { entriesOf, getKey, isObject, type Json, type JsonObject, setKey } from "../../common/json.ts";
import type { Budget } from "../budget.ts";
import { COPY, keysOf, measure } from "../costs.ts";
import { fixed, type Functions, type TemplateFunction, variadic } from "../signature.ts";
import { entriesInOrder, printValue, truthOf, typeName } from "../values.ts";

function keyOf(value: Json, budget: Budget): string {
  if (typeof value === "object") throw new UserError(`A key must be a string, got ${typeName(value)}`);
  const key = printValue(value, budget);
  budget.step(1 + key.length * COPY);
  return key;
}

function dict(items: readonly Json[], budget: Budget): JsonObject {
  if (items.length % 2 === 1) throw new UserError("The last key has no value");
  const map: JsonObject = {};
  for (let index = 0; index < items.length; index += 2) setKey(map, keyOf(items[index]!, budget), items[index + 1]!);
  return map;
}

/** Follows map keys and list indexes. Anything that isn't there is missing, never an error. */
function get(root: Json, keys: readonly Json[], budget: Budget): Json | undefined {
  let value: Json | undefined = root;
  for (const key of keys) {
    if (key === null) return undefined;
    value = Array.isArray(value) && typeof key === "number" ? value[key] : getKey(value, keyOf(key, budget));
  }
  return value;
}

function dig(args: readonly Json[], budget: Budget): Json {
  return get(args.at(-1)!, args.slice(0, -2), budget) ?? args.at(-2)!;
}

function filterKeys(map: JsonObject, keys: readonly string[], keep: boolean): JsonObject {
  const named = new Set(keys);
  // Spreading and `Object.fromEntries` take quadratic time for the first thousand keys.
  const kept: JsonObject = {};
  for (const [key, value] of entriesOf(map)) if (named.has(key) === keep) setKey(kept, key, value);
  return kept;
}

function withKey(map: JsonObject, key: string, value: Json): JsonObject {
  const copy = filterKeys(map, [], false);
  setKey(copy, key, value);
  return copy;
}

function mergeTwo(base: JsonObject, other: JsonObject, overwrite: boolean, budget: Budget): JsonObject {
  keysOf(base, budget, 3);
  keysOf(other, budget, 3);
  const merged = filterKeys(base, [], false);
  for (const [key, value] of entriesOf(other)) {
    const existing = getKey(base, key);
    if (isObject(existing) && isObject(value)) setKey(merged, key, mergeTwo(existing, value, overwrite, budget));
    else if (overwrite || existing === undefined || (!truthOf(existing, budget) && value !== null)) {
      setKey(merged, key, value);
    }
  }
  return merged;
}

function merger(overwrite: boolean): TemplateFunction {
  return variadic(["map"], "map", (first, others, budget: Budget) =>
    others.reduce((merged, other) => {
      measure([merged, other], budget);
      return mergeTwo(merged, other, overwrite, budget);
    }, first));
}

export const MAPS: Functions = {
  dict: variadic([], "any", dict),
  get: variadic(["any", "any"], "any", (root, key, more, budget) => get(root, [key, ...more], budget)),
  dig: variadic(["any", "any", "any"], "any", (a, b, c, more, budget) => dig([a, b, c, ...more], budget)),
  hasKey: fixed(["any", "string"], (map, key) => {
    if (map !== null && !isObject(map)) throw new UserError(`Cannot look for a key in ${typeName(map)}`);
    return getKey(map, key) !== undefined;
  }),
  keys: variadic(
    ["map"],
    "map",
    (first, more, budget) => [first, ...more].flatMap((map) => entriesInOrder(map, budget)).map(([key]) => key),
  ),
  values: fixed(["map"], (map, budget) => entriesInOrder(map, budget).map(([, value]) => value)),
  pick: variadic(["map"], "string", (map, keys) => filterKeys(map, keys, true)),
  omit: variadic(["map"], "string", (map, keys) => filterKeys(map, keys, false)),
  pluck: variadic(
    ["string"],
    "map",
    (key, maps) => maps.map((map) => getKey(map, key)).filter((value) => value !== undefined),
  ),
  set: fixed(["map", "string", "any"], withKey),
  unset: fixed(["map", "string"], (map, key) => filterKeys(map, [key], false)),
  merge: merger(false),
  mergeOverwrite: merger(true),
  // Nothing is ever changed in place, so a value serves as its own copy.
  deepCopy: fixed(["any"], (value) => value),
};
