import { getKey, isObject, type Json, type JsonObject, setKey } from "./json.ts";

/** Free-form fields may nest past the stack, and what lies that deep is seldom alike. */
const DEEPEST = 24;

/**
 * A value equal to `value`, key order included, that uses the strings, lists and maps of `models` wherever they are
 * equal to its own in the same place. Nothing is changed, and from then on nothing may be.
 */
export function sharing<T extends Json>(value: T, models: readonly (Json | undefined)[]): T {
  return share(value, models, DEEPEST) as T;
}

function share(value: Json | undefined, models: readonly (Json | undefined)[], depth: number): Json | undefined {
  // The model's copy of a string is the one to keep.
  for (const model of models) if (model === value) return model;
  if (typeof value !== "object" || value === null || depth === 0) return value;
  return Array.isArray(value) ? shareList(value, models, depth - 1) : shareMap(value, models, depth - 1);
}

function shareList(list: Json[], models: readonly (Json | undefined)[], depth: number): Json[] {
  const lists = models.filter((model) => Array.isArray(model));
  if (lists.length === 0) return list;
  const items = list.map((item, index) => share(item, lists.map((model) => model[index]), depth)!);
  return lists.find((model) => model.length === items.length && items.every((item, at) => item === model[at])) ?? items;
}

function shareMap(map: JsonObject, models: readonly (Json | undefined)[], depth: number): JsonObject {
  const maps = models.filter(isObject);
  if (maps.length === 0) return map;
  const keys = Object.keys(map);
  const items = keys.map((key) => share(map[key], maps.map((model) => getKey(model, key)), depth));
  const same = maps.find((model) => holdsJust(model, keys, items));
  if (same) return same;
  // A spread keeps the compact layout, where adding keys one by one would not.
  const copy = { ...map };
  keys.forEach((key, index) => setKey(copy, key, items[index]!));
  return copy;
}

function holdsJust(model: JsonObject, keys: readonly string[], items: readonly (Json | undefined)[]): boolean {
  let index = 0;
  for (const key in model) if (key !== keys[index] || model[key] !== items[index++]) return false;
  return index === keys.length;
}
