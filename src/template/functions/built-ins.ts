import { Buffer } from "node:buffer";
import { UserError } from "../../common/errors.ts";
import { getKey, isObject, type Json } from "../../common/json.ts";
import { type Budget, checkSize } from "../budget.ts";
import { COPY, keysOf, SCAN } from "../costs.ts";
import { replaceEach } from "../search.ts";
import { fixed, type Functions, priced, type TemplateFunction, variadic } from "../signature.ts";
import { compareText, isInteger, isNumeric, printValue, sliceBytes, truthOf, typeName } from "../values.ts";
import { hex, isPrintable, sprintf } from "./printf.ts";

/** Joins the printed values, stopping as soon as the text would be too large. */
export function joinPrinted(values: readonly Json[], separator: string, budget: Budget, print = printValue): string {
  budget.step(2 + values.length);
  let size = 0;
  return values.map((value) => {
    const text = print(value, budget);
    checkSize(size += text.length + separator.length);
    return text;
  }).join(separator);
}

/** Go's Sprint, which puts a space between two operands when neither is a string. */
function sprint(values: readonly Json[], budget: Budget): string {
  const spaced = (index: number) =>
    index > 0 && typeof values[index] !== "string" && typeof values[index - 1] !== "string";
  return joinPrinted(values.map((value, index) => (spaced(index) ? " " : "") + printValue(value, budget)), "", budget);
}

function compare(a: Json, b: Json): number {
  if (isNumeric(a) && isNumeric(b)) return a < b ? -1 : a > b ? 1 : 0;
  if (typeof a === "string" && typeof b === "string") return compareText(a, b);
  throw new UserError(`Cannot compare ${typeName(a)} with ${typeName(b)}`);
}

function equal(a: Json, b: Json, budget: Budget): boolean {
  if (typeof a === "string") budget.step(a.length * COPY);
  if (a === null || b === null || (typeof a === typeof b && typeof a !== "object")) return a === b;
  return compare(a, b) === 0;
}

function ordering(holds: (order: number) => boolean): TemplateFunction {
  return priced({ character: SCAN / 2 }, fixed(["present", "present"], (a, b) => holds(compare(a, b))));
}

function lengthOf(value: Json, budget: Budget): number {
  if (value === null) return 0;
  if (Array.isArray(value)) return value.length;
  if (typeof value !== "string" && !isObject(value)) {
    throw new UserError(`Cannot take the length of ${typeName(value)}`);
  }
  if (isObject(value)) return keysOf(value, budget, 1.5).filter((key) => value[key] !== undefined).length;
  budget.step(value.length * COPY);
  return Buffer.byteLength(value);
}

function indexOnce(value: Json | undefined, key: Json, budget: Budget): Json | undefined {
  if (value === undefined || value === null || key === null) return undefined;
  budget.step(typeof key === "string" ? key.length * COPY : 0);
  if (isObject(value) && typeof key === "string") return getKey(value, key);
  if ((typeof value !== "string" && !Array.isArray(value)) || !isInteger(key)) {
    throw new UserError(`Cannot index ${typeName(value)} with ${typeName(key)}`);
  }
  const length = lengthOf(value, budget);
  if (key < 0 || key >= length) throw new UserError(`Index ${key} is out of range for length ${length}`);
  if (Array.isArray(value)) return value[Number(key)];
  budget.step(4 + length * 2 * COPY);
  return Buffer.from(value)[Number(key)];
}

function slice(value: Json, bounds: number[], budget: Budget): Json | undefined {
  if (value === null) return undefined;
  if (typeof value !== "string" && !Array.isArray(value)) throw new UserError(`Cannot slice ${typeName(value)}`);
  if (bounds.length > (typeof value === "string" ? 2 : 3)) throw new UserError("Too many slice indexes");
  const length = lengthOf(value, budget);
  const [start = 0, end = length, capacity = length] = bounds;
  if (start < 0 || start > end || end > capacity || capacity > length) {
    throw new UserError(`Slice ${bounds.join(":")} is out of range for length ${length}`);
  }
  if (typeof value === "string") return sliceBytes(value, start, end, budget);
  budget.step((end - start) * SCAN);
  return value.slice(start, end);
}

const HTML: Record<string, string> = {
  '"': "&#34;",
  "'": "&#39;",
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  "\0": "\ufffd",
};

function escaper(pattern: RegExp, escape: (character: string) => string): TemplateFunction {
  return variadic([], "present", (values, budget) => replaceEach(sprint(values, budget), pattern, budget, escape));
}

function escapeJs(character: string): string {
  if ("\\'\"".includes(character)) return `\\${character}`;
  const code = character.codePointAt(0)!;
  return code > 0x7f && isPrintable(character) ? character : `\\u${hex(code, 4).toUpperCase()}`;
}

function escapeQuery(character: string): string {
  if (character === " ") return "+";
  if (character < "\x80") return `%${hex(character.charCodeAt(0), 2).toUpperCase()}`;
  return encodeURIComponent(character.toWellFormed());
}

export const BUILT_INS: Functions = {
  not: fixed(["any"], (value, budget) => !truthOf(value, budget)),
  eq: variadic(["any", "any"], "any", (a, b, more, budget) => [b, ...more].some((other) => equal(a, other, budget))),
  ne: fixed(["any", "any"], (a, b, budget) => !equal(a, b, budget)),
  lt: ordering((order) => order < 0),
  le: ordering((order) => order <= 0),
  gt: ordering((order) => order > 0),
  ge: ordering((order) => order >= 0),
  len: fixed(["any"], lengthOf),
  index: variadic(
    ["any"],
    "any",
    (root, keys, budget) => keys.reduce<Json | undefined>((value, key) => indexOnce(value, key, budget), root),
  ),
  slice: variadic(["any"], "count", slice),
  print: variadic([], "present", sprint),
  println: variadic([], "present", (values, budget) => `${joinPrinted(values, " ", budget)}\n`),
  printf: variadic(["string"], "present", sprintf),
  html: escaper(/["'&<>\0]/g, (character) => HTML[character]!),
  js: escaper(/[\\'"<>&=]|[^ -\x7f]/gu, escapeJs),
  urlquery: escaper(/[^\w.~-]/gu, escapeQuery),
};
