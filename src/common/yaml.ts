import { entriesOf, isObject, type Json, narrowInteger } from "./json.ts";

const NULL = /^(?:|~|null|Null|NULL)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE)$/;
const FALSE = /^(?:n|N|no|No|NO|off|Off|OFF|false|False|FALSE)$/;
const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9]\d*)$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;

/** What an unquoted scalar means to kubectl. `.inf` and `.nan` give non-finite numbers, for the caller to refuse. */
export function resolvePlainScalar(text: string): null | boolean | number | bigint | string {
  if (NULL.test(text)) return null;
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  if (!/^[-+.\d]/.test(text)) return text;
  if (/^[-+]?\.(?:inf|Inf|INF)$/.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  if (/^\.(?:nan|NaN|NAN)$/.test(text)) return NaN;
  const digits = text.startsWith(".") ? text.replace(/(?<=\d)_(?=\d)/g, "") : text.replaceAll("_", "");
  const [, sign, magnitude] = INTEGER.exec(digits) ?? [];
  // A longer one is past 64 bits in any base, and would take more than linear time to read.
  if (magnitude !== undefined && magnitude.replace(/^0[xXbBoO]?0*/, "").length <= 64) {
    const integer = BigInt(magnitude.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
    if (integer >= -(2n ** 63n) && integer < 2n ** 64n) return narrowInteger(integer);
  }
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

/** Strings to kubectl that other readers take for numbers of any size, base 60, dates, or the merge and value keys. */
const TYPED_ELSEWHERE = [
  /^[-+]?(?:0[xX][\da-fA-F_]+|0[oObB][\d_]+|(?:\d[\d_]*(?:\.[\d_]*)?|\.[\d_]*)(?:[eE][-+]?\d+)?|[eE][-+]?\d+)$/,
  /^[-+]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/,
  /^\d{4}-\d\d?-\d\d?(?:$|[Tt ]\s*\d)/,
  /^(?:<<|=)$/,
];
const NEEDS_ESCAPE = /[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\p{Surrogate}]/u;
const READS_AS_SYNTAX = /^(?:[ ,[\]{}#&*!|>'"%@`]|[-?:](?: |$)|---|\.\.\.)|: | #|[: ]$/;
/** YAML allows a key without the `?` indicator only up to 1024 characters. */
const LONGEST_SIMPLE_KEY = 1000;

/** YAML in kubectl's layout, without folding or anchors, that YAML 1.1 and 1.2 both read back as `value`. */
export function toYamlText(value: Json, options: { sortKeys?: boolean } = {}): string {
  return `${emit(value, "", options.sortKeys ?? false)}\n`;
}

/** As `join`, which copies its parts. Here that would copy a deep value's text again at each level. */
export function linked(parts: readonly string[], separator: string): string {
  return parts.reduce((text, part, index) => index === 0 ? part : text + separator + part, "");
}

/** The first line is left for the caller to place; the others start with `indent`. */
function emit(value: Json, indent: string, sortKeys: boolean): string {
  if (typeof value === "string") return fitsBlock(value) ? block(value, indent || "  ") : inline(value);
  if (value === null || typeof value !== "object") return typeof value === "number" ? numeral(value) : `${value}`;
  const inner = `${indent}  `;
  if (Array.isArray(value)) {
    return linked(value.map((item) => `- ${emit(item, inner, sortKeys)}`), `\n${indent}`) || "[]";
  }
  const entries = entriesOf(value);
  if (sortKeys) entries.sort(([a], [b]) => a < b ? -1 : 1);
  const lines = entries.map(([name, item]) => {
    const key = inline(name);
    if (key.length > LONGEST_SIMPLE_KEY) return `? ${key}\n${indent}: ${emit(item, inner, sortKeys)}`;
    if (Array.isArray(item) && item.length > 0) return `${key}:\n${indent}${emit(item, indent, sortKeys)}`;
    const nested = isObject(item) && entriesOf(item).length > 0;
    return `${key}:${nested ? `\n${inner}` : " "}${emit(item, inner, sortKeys)}`;
  });
  return linked(lines, `\n${indent}`) || "{}";
}

function numeral(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? ".nan" : value < 0 ? "-.inf" : ".inf";
  // YAML 1.1 takes an exponent for a number only after a decimal point.
  return `${value}`.replace(/^(-?\d)e/, "$1.0e");
}

function fitsBlock(text: string): boolean {
  return text.includes("\n") && !NEEDS_ESCAPE.test(text) && !/^[ \n]| \n| $|\n\n$/.test(text);
}

function block(text: string, indent: string): string {
  const lines = text.replace(/\n$/, "").split("\n").map((line) => line && indent + line);
  return `${text.endsWith("\n") ? "|" : "|-"}\n${lines.join("\n")}`;
}

function inline(text: string): string {
  const typed = resolvePlainScalar(text) !== text || TYPED_ELSEWHERE.some((pattern) => pattern.test(text));
  if (typed || text.includes("\n") || NEEDS_ESCAPE.test(text)) {
    return JSON.stringify(text).replace(
      /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
  }
  return READS_AS_SYNTAX.test(text) ? `'${text.replaceAll("'", "''")}'` : text;
}
