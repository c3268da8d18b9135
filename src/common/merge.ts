import { entriesOf, getKey, isObject, type Json, type JsonObject, setKey } from "./json.ts";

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
  if (isNamedList(base) && base.length > 0 && isNamedList(over)) return mergeByName(base, over);
  return over.map((item) => mergeValue(undefined, item));
}

/** Mounts may repeat a name. Those can't be paired up, so they are replaced together. */
function mergeByName(base: JsonObject[], over: JsonObject[]): Json[] {
  const earlier = Map.groupBy(base, ({ name }) => name);
  const later = Map.groupBy(over, ({ name }) => name);
  const kept = base.flatMap((item) => {
    const [twins, replacements] = [earlier.get(item.name)!, later.get(item.name)];
    if (!replacements) return [item];
    if (twins.length === 1 && replacements.length === 1) return [mergeOver(item, replacements[0]!)];
    return item === twins[0] ? replacements.map((replacement) => mergeOver({}, replacement)) : [];
  });
  return [...kept, ...over.filter(({ name }) => !earlier.has(name)).map((item) => mergeOver({}, item))];
}

function isNamedList(value: Json | undefined): value is JsonObject[] {
  return Array.isArray(value) && value.every((item) => typeof getKey(item, "name") === "string");
}
