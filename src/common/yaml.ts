import { Document, type Node, Pair, Scalar, type ScalarTag, Schema, YAMLMap, YAMLSeq } from "yaml";
import { mapTag, seqTag, stringTag } from "yaml/util";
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

/** Text that kubectl reads as a string, but other YAML readers take for a number, a date, or the merge or value key. */
const TYPED_ELSEWHERE = [
  /^[-+]?(?:0[xX][\da-fA-F_]+|0[oObB][\d_]+|(?:\d[\d_]*(?:\.[\d_]*)?|\.[\d_]*)(?:[eE][-+]?\d+)?|[eE][-+]?\d+)$/,
  /^[-+]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/,
  /^\d{4}-\d\d?-\d\d?(?:$|[Tt ]\s*\d)/,
  /^(?:<<|=)$/,
];
const NEEDS_ESCAPE = /[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\p{Surrogate}]/u;
const READS_AS_SYNTAX = /^(?:[ ,[\]{}#&*!|>'"%@`]|[-?:](?: |$)|---|\.\.\.)|: | #|[: ]$/;

/** Makes JSON valid YAML, by escaping the characters that YAML readers refuse or take for line breaks. */
export function escapeForYaml(json: string): string {
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json.replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

const quotingTag: ScalarTag = { ...stringTag, stringify: (...args) => escapeForYaml(stringTag.stringify!(...args)) };
const SCHEMA = new Schema({ schema: "failsafe", customTags: () => [mapTag, seqTag, quotingTag] });

/**
 * YAML in kubectl's layout, without folding or anchors, that YAML 1.1 and 1.2 both read back as `value`. Checksums of
 * it are stored in clusters, so each scalar's style is chosen here and not left to the library's defaults.
 */
export function toYamlText(value: Json, { sortKeys = false } = {}): string {
  // The library doesn't indent a block of text at the root, as kubectl does. It does indent one in a list.
  if (typeof value === "string") return toYamlText([value]).slice("- ".length);
  const document = new Document(undefined, { schema: SCHEMA });
  document.contents = toNode(value, sortKeys);
  return document.toString({ directives: false, indentSeq: false, lineWidth: 0, doubleQuotedAsJSON: true });
}

function toNode(value: Json, sortKeys: boolean): Node {
  if (typeof value === "string") return scalar(value, fitsBlock(value) ? "BLOCK_LITERAL" : inlineStyle(value));
  if (Array.isArray(value)) return Object.assign(new YAMLSeq(), { items: value.map((item) => toNode(item, sortKeys)) });
  if (!isObject(value)) return scalar(typeof value === "number" ? numeral(value) : `${value}`, "PLAIN");
  const entries = entriesOf(value);
  if (sortKeys) entries.sort(([a], [b]) => a < b ? -1 : 1);
  const items = entries.map(([key, item]) => new Pair(scalar(key, inlineStyle(key)), toNode(item, sortKeys)));
  return Object.assign(new YAMLMap(), { items });
}

function scalar(text: string, type: Scalar.Type): Scalar {
  return Object.assign(new Scalar(text), { type });
}

function numeral(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? ".nan" : value < 0 ? "-.inf" : ".inf";
  // YAML 1.1 takes an exponent for a number only after a decimal point.
  return `${value}`.replace(/^(-?\d)e/, "$1.0e");
}

function fitsBlock(text: string): boolean {
  return text.includes("\n") && !NEEDS_ESCAPE.test(text) && !/^[ \n]| \n| $|\n\n$/.test(text);
}

function inlineStyle(text: string): Scalar.Type {
  const typed = resolvePlainScalar(text) !== text || TYPED_ELSEWHERE.some((pattern) => pattern.test(text));
  if (typed || text.includes("\n") || NEEDS_ESCAPE.test(text)) return "QUOTE_DOUBLE";
  return READS_AS_SYNTAX.test(text) ? "QUOTE_SINGLE" : "PLAIN";
}
