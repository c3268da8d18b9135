import { entriesOf, getKey, isObject, type Json } from "./json.ts";

export type Leaves = ReadonlyMap<string, Json>;

const PLAIN_KEY = /^[A-Za-z_][\w-]*$/;

/** Every scalar, list of scalars and empty map by its path. Items go by name if they can, so an insertion moves none. */
export function leavesOf(value: Json | undefined, path = "", leaves = new Map<string, Json>()): Leaves {
  if (isObject(value) && entriesOf(value).length > 0) {
    for (const [key, item] of entriesOf(value)) {
      leavesOf(item, path + (PLAIN_KEY.test(key) ? `${path && "."}${key}` : `[${JSON.stringify(key)}]`), leaves);
    }
  } else if (Array.isArray(value) && value.some(isObject)) {
    const names = value.map((item) => getKey(item, "name"));
    const isNamed = names.every((name) => typeof name === "string") && new Set(names).size === names.length;
    value.forEach((item, index) => leavesOf(item, `${path}[${isNamed ? names[index] : index}]`, leaves));
  } else if (value !== undefined && path) leaves.set(path, value);
  return leaves;
}
