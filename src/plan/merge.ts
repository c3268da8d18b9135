import { entriesOf, getKey, isObject, type Json, type JsonObject, setKey } from "../common/json.ts";

/** `over` laid on `base`: maps merge by key, null removes, lists of named items merge by name, the rest is replaced. */
export function mergeOver(base: JsonObject, over: JsonObject): JsonObject {
  const merged = { ...base };
  for (const [key, value] of entriesOf(over)) {
    if (value === null) delete merged[key];
    else setKey(merged, key, mergeValue(getKey(base, key), value));
  }
  return merged;
}

function mergeValue(base: Json | undefined, over: Json): Json {
  if (isObject(over)) return mergeOver(isObject(base) ? base : {}, over);
  if (!Array.isArray(over)) return over;
  if (!isNamedList(base) || !isNamedList(over)) return over.map((item) => mergeValue(undefined, item));
  const items = new Map(base.map((item) => [item.name, item]));
  for (const item of over) items.set(item.name, mergeOver(items.get(item.name) ?? {}, item));
  return [...items.values()];
}

/** Mounts may repeat a name, and merging those by name would lose one. */
function isNamedList(value: Json | undefined): value is JsonObject[] {
  if (!Array.isArray(value) || value.length === 0) return false;
  const names = value.map((item) => getKey(item, "name"));
  return names.every((name) => typeof name === "string") && new Set(names).size === names.length;
}
