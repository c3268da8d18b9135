/** JSON as Kubernetes means it: integers past 2^53 are `bigint`, and every key is an own key. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function asObject(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}

export function asList(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function asText(value: Json | undefined): string {
  return typeof value === "string" ? value : "";
}

/** Reads an own key, so that users' data can't reach `constructor` or `__proto__`. */
export function getKey(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** Writes an own key, even one named `__proto__`. */
export function setKey(object: JsonObject, key: string, value: Json): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Follows map keys and list indexes; anything missing on the way gives `undefined`. */
export function getPath(root: Json | undefined, path: readonly string[]): Json | undefined {
  let value = root;
  for (const key of path) {
    value = Array.isArray(value) ? (/^\d+$/.test(key) ? value[Number(key)] : undefined) : getKey(value, key);
  }
  return value;
}

/** A copy of `root` with `value` at `path`, or without that field if `value` is undefined. The rest is shared. */
export function withPath<T extends JsonObject>(root: T, path: readonly string[], value: Json | undefined): T {
  if (value === undefined && getPath(root, path) === undefined) return root;
  return replaceAt(root, path, value) as T;
}

function replaceAt(parent: Json | undefined, path: readonly string[], value: Json | undefined): Json | undefined {
  const [key, ...rest] = path;
  if (key === undefined) return value;
  const replaced = replaceAt(getPath(parent, [key]), rest, value);
  if (Array.isArray(parent) && /^\d+$/.test(key)) {
    return parent.toSpliced(Number(key), 1, ...(replaced === undefined ? [] : [replaced]));
  }
  const copy = { ...asObject(parent) };
  if (replaced === undefined) delete copy[key];
  else setKey(copy, key, replaced);
  return copy;
}

/** The entries whose value is defined. Loops that run for each converted object use `for…in`, which makes no garbage. */
export function entriesOf(object: JsonObject): [string, Json][] {
  // It is on every hot path, and `Object.entries` takes several times as long.
  const entries: [string, Json][] = [];
  for (const key in object) {
    const value = object[key];
    if (value !== undefined) entries.push([key, value]);
  }
  return entries;
}

export function jsonEqual(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => jsonEqual(item, b[index]));
  }
  if (!isObject(a) || !isObject(b)) return false;
  const entries = entriesOf(a);
  return entries.length === entriesOf(b).length && entries.every(([key, value]) => jsonEqual(value, getKey(b, key)));
}

/** A `number` where that is exact, so that each integer has one representation. */
export function narrowInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

const LONG_INTEGER = /(?:^|[:,[])\s*-?\d{16}/;

export function parseJson(text: string): Json {
  // A reviver makes parsing several times slower, so it runs only where precision could be lost.
  if (!LONG_INTEGER.test(text)) return JSON.parse(text) as Json;
  try {
    return JSON.parse(text, (_key, value: Json, context?: { source?: string }) => {
      const inexact = typeof value === "number" && !Number.isSafeInteger(value);
      return inexact && context?.source !== undefined && /^-?\d+$/.test(context.source)
        ? BigInt(context.source)
        : value;
    }) as Json;
  } catch (error) {
    if (error instanceof RangeError) return parseDeep(text);
    throw error;
  }
}

/** Undefined unless `text` is a JSON object. The parser's message is dropped, since it may quote a secret. */
export function jsonObjectIn(text: string | Uint8Array): JsonObject | undefined {
  try {
    const value = parseJson(typeof text === "string" ? text : new TextDecoder().decode(text));
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** A free-form field may nest 10,000 deep, which is past a reviver's stack. The text is known to be valid. */
function parseDeep(text: string): Json {
  const mark = crypto.randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) => /^-?\d{16,}$/.test(token) ? `"${mark}${token}"` : token);
  const root = { value: JSON.parse(marked) as Json };
  const parents: JsonObject[] = [root];
  for (const parent of parents) {
    for (const [key, value] of entriesOf(parent)) {
      if (typeof value === "object" && value !== null) parents.push(value as JsonObject);
      else if (typeof value === "string" && value.startsWith(mark)) {
        setKey(parent, key, narrowInteger(BigInt(value.slice(mark.length))));
      }
    }
  }
  return root.value;
}

const { rawJSON } = JSON as JSON & { rawJSON(text: string): unknown };

export function stringifyJson(value: Json, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // The replacer is too slow to use on values without a bigint.
    try {
      return JSON.stringify(value, (_key, item: Json) => typeof item === "bigint" ? rawJSON(`${item}`) : item, indent);
    } catch (error) {
      if (error instanceof RangeError) return stringifyDeep(value);
      throw error;
    }
  }
}

/** Needs no stack, and doesn't indent. */
function stringifyDeep(root: Json): string {
  const pending: (string | { value: Json })[] = [{ value: root }];
  let text = "";
  for (let next; (next = pending.pop()) !== undefined;) {
    if (typeof next === "string") text += next;
    else if (typeof next.value !== "object" || next.value === null) text += stringifyJson(next.value);
    else {
      const isList = Array.isArray(next.value);
      const parts = entriesOf(next.value as JsonObject)
        .flatMap(([key, value], index) => [`${index ? "," : ""}${isList ? "" : `${JSON.stringify(key)}:`}`, { value }]);
      text += isList ? "[" : "{";
      pending.push(isList ? "]" : "}");
      for (const part of parts.reverse()) pending.push(part);
    }
  }
  return text;
}

export function nestsDeeperThan(value: Json | undefined, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((item) => nestsDeeperThan(item, levels - 1));
}

/** JSON with sorted keys. Hashes of it are stored in clusters, so its output must never change. */
export function canonicalJson(value: Json): string {
  if (typeof value === "bigint") return `${value}`;
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  let text = "";
  for (const key of Object.keys(value).sort()) {
    const item = value[key];
    if (item !== undefined) text += `${text && ","}${JSON.stringify(key)}:${canonicalJson(item)}`;
  }
  return `{${text}}`;
}

/** Whether `whole` has everything in `part`. Its maps may have more, such as defaults. */
export function contains(whole: Json | undefined, part: Json): boolean {
  if (Array.isArray(part)) {
    return Array.isArray(whole) && whole.length === part.length &&
      part.every((item, index) => contains(whole[index], item));
  }
  if (!isObject(part)) return whole === part;
  return isObject(whole) && entriesOf(part).every(([key, value]) => contains(getKey(whole, key), value));
}
