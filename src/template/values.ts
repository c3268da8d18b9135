import { Buffer } from "node:buffer";
import { entriesOf, isObject, type Json, type JsonObject, narrowInteger } from "../common/json.ts";
import type { Budget } from "./budget.ts";
import { keysOf, measure, payToSort, PRINT, SCAN } from "./costs.ts";
import { TemplateError } from "./errors.ts";

export type Numeric = number | bigint;

/** Go's truth: false, 0, nil and anything empty are false. It has a cost, since finding one key lists them all. */
export function truthOf(value: Json, budget: Budget): boolean {
  if (isObject(value)) return keysOf(value, budget).some((key) => value[key] !== undefined);
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === "number" || typeof value === "bigint";
}

export function isInteger(value: unknown): value is Numeric {
  return typeof value === "bigint" || Number.isSafeInteger(value);
}

/** For messages, which name a value's type because its contents may be secret. */
export function typeName(value: Json): string {
  if (value === null) return "nil";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a map";
  return isInteger(value) ? "an integer" : `a ${typeof value}`;
}

/** Orders by code point, as Go does. JavaScript's own order puts surrogate pairs before U+E000. */
export function compareText(a: string, b: string): number {
  let index = 0;
  while (index < a.length && a.charCodeAt(index) === b.charCodeAt(index)) index++;
  return (a.codePointAt(index) ?? -1) - (b.codePointAt(index) ?? -1);
}

export function sortedEntries(object: JsonObject): [string, Json][] {
  return entriesOf(object).sort(([a], [b]) => compareText(a, b));
}

/** `sortedEntries`, paid for. */
export function entriesInOrder(object: JsonObject, budget: Budget): [string, Json][] {
  payToSort(keysOf(object, budget, 2), budget);
  return sortedEntries(object);
}

/** As `{{ . }}` prints it. Nil, which an action refuses to print alone, is `null`. */
export function printValue(value: Json, budget?: Budget): string {
  if (typeof value === "string") return value;
  budget?.step(2);
  measure(value, budget, PRINT);
  return printWith(value, printScalar);
}

/** Go's layout for lists and maps, around scalars that `scalar` prints. */
export function printWith(value: Json, scalar: (value: string | boolean | Numeric) => string): string {
  if (Array.isArray(value)) return `[${value.map((item) => printWith(item, scalar)).join(" ")}]`;
  if (!isObject(value)) return value === null ? "null" : scalar(value);
  return `map[${sortedEntries(value).map(([key, item]) => `${scalar(key)}:${printWith(item, scalar)}`).join(" ")}]`;
}

function printScalar(value: string | boolean | Numeric): string {
  return typeof value === "number" && !Number.isSafeInteger(value) ? shortestFloat(value) : `${value}`;
}

/** Go's `%g`. */
export function shortestFloat(value: number): string {
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return `${value}`;
  return value.toExponential().replace(/(e[-+])(\d)$/, "$10$2");
}

export function int64(value: bigint): Numeric {
  if (BigInt.asIntN(64, value) !== value) throw new TemplateError("The result does not fit in a 64-bit integer");
  return narrowInteger(value);
}

const strictUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function decodeUtf8(bytes: Uint8Array): string | undefined {
  try {
    return strictUtf8.decode(bytes);
  } catch {
    return undefined;
  }
}

/** Slices by UTF-8 byte, as Go does, but leaves out a character that would be cut in two. */
export function sliceBytes(text: string, start: number, end: number, budget: Budget): string {
  budget.step(6 + text.length * SCAN);
  const bytes = Buffer.from(text);
  const continues = (index: number) => ((bytes[index] ?? 0) & 0xc0) === 0x80;
  while (continues(start)) start++;
  while (continues(end)) end--;
  return bytes.toString("utf8", start, end);
}
