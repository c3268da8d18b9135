import { getKey, isObject, type Json, type JsonObject, setKey } from "./json.ts";

type Part = Json | undefined;

/** Limits the recursion. Free-form fields can nest deeper than the stack allows, and such parts are seldom equal. */
const DEEPEST = 24;

/**
 * A value equal to `value` that uses the strings, lists and maps of two models wherever they are equal to its own in
 * the same place. Nothing is changed, and from then on nothing may be.
 */
export function sharing<T extends Json>(value: T, first: Part, second: Part): T {
  return share(value, first, second, DEEPEST) as T;
}

function share(value: Part, first: Part, second: Part, depth: number): Part {
  if (isSame(value, first, depth)) return first;
  if (isSame(value, second, depth)) return second;
  if (depth === 0 || (first === undefined && second === undefined)) return value;
  if (Array.isArray(value)) {
    return value.map((item, index) => share(item, itemOf(first, index), itemOf(second, index), depth - 1)!);
  }
  if (!isObject(value)) return value;
  // A spread keeps the compact layout, where adding keys one by one would not.
  const copy = { ...value };
  for (const key in copy) setKey(copy, key, share(copy[key], getKey(first, key), getKey(second, key), depth - 1)!);
  return copy;
}

function itemOf(list: Part, index: number): Part {
  return Array.isArray(list) ? list[index] : undefined;
}

/** Unlike `jsonEqual`, it makes no garbage, and gives up past `depth`. */
function isSame(a: Part, b: Part, depth: number): boolean {
  if (a === b) return true;
  if (depth === 0) return false;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => isSame(item, b[index], depth - 1));
  }
  return isObject(a) && isObject(b) && isSameMap(a, b, depth - 1);
}

function isSameMap(a: JsonObject, b: JsonObject, depth: number): boolean {
  let unmatched = 0;
  for (const key in a) {
    const ours = a[key];
    if (!isSame(ours, b[key], depth)) return false;
    // Only these two can seem equal to a key that `b` doesn't have.
    if ((ours === undefined || key === "__proto__") && !Object.hasOwn(b, key)) return false;
    unmatched++;
  }
  for (const _ in b) unmatched--;
  return unmatched === 0;
}
