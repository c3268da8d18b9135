import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { UserError } from "../../common/errors.ts";
import { isObject, type Json } from "../../common/json.ts";
import { toYamlText } from "../../common/yaml.ts";
import { type Budget, checkSize } from "../budget.ts";
import { COPY, measure, type Pass, SCAN } from "../costs.ts";
import { replaceEach, split } from "../search.ts";
import { fixed, type Functions, priced, type TemplateFunction } from "../signature.ts";
import { decodeUtf8, sortedEntries } from "../values.ts";
import { fromJson } from "./from-json.ts";
import { fromYaml } from "./from-yaml.ts";
import { hex } from "./printf.ts";

function decodeBase64(encoded: string): string {
  const text = encoded.replace(/[\r\n]/g, "");
  if (text.length % 4 !== 0 || !/^[A-Za-z\d+/]*={0,2}$/.test(text)) {
    throw new UserError("The string is not valid base64");
  }
  const decoded = decodeUtf8(Buffer.from(text, "base64"));
  if (decoded === undefined) throw new UserError("The decoded bytes are not UTF-8 text, so they must stay in base64");
  return decoded;
}

function digest(algorithm: string): TemplateFunction {
  const hash = fixed(["string"], (text) => createHash(algorithm).update(text).digest("hex"));
  return priced({ call: 40, character: SCAN }, hash);
}

/** Joins by concatenation. `join` copies its parts, which would copy a deep value's text again at each level. */
function linked(parts: readonly string[], separator: string): string {
  return parts.reduce((text, part) => text + separator + part);
}

/** JSON with sorted keys. `margin` is a newline and the current indentation, or empty for a single line. */
function writeJson(value: Json, margin: string): string {
  const inner = margin && `${margin}  `;
  const enclose = (items: string[]) => items.length === 0 ? "" : inner + linked(items, `,${inner}`) + margin;
  if (Array.isArray(value)) return `[${enclose(value.map((item) => writeJson(item, inner)))}]`;
  if (!isObject(value)) return typeof value === "bigint" ? `${value}` : JSON.stringify(value);
  const colon = margin ? ": " : ":";
  const fields = sortedEntries(value).map(([key, item]) => JSON.stringify(key) + colon + writeJson(item, inner));
  return `{${enclose(fields)}}`;
}

/** Go escapes these in JSON, and checksums of the text should match Helm's. */
function escapeHtml(json: string, budget: Budget): string {
  return replaceEach(json, /[<>&\u2028\u2029]/g, budget, (character) => `\\u${hex(character.charCodeAt(0), 4)}`);
}

/**
 * The least that indenting adds, which for a deep value is far more than the value itself. `linePrice` gives the steps
 * that a line costs at a depth.
 */
function indentation(value: Json | undefined, depth: number, budget: Budget, linePrice: LinePrice): number {
  const lines = typeof value === "string" && value.includes("\n") ? split("\n", value, budget).length : 1;
  budget.step(lines * linePrice(depth));
  if (typeof value !== "object" || value === null) return depth * lines;
  const below = Object.values(value).map((item) => indentation(item, depth + 1, budget, linePrice));
  return below.reduce((sum, size) => sum + size, depth);
}

type LinePrice = (depth: number) => number;
const jsonLine: LinePrice = (depth) => 2 + depth * 2 * COPY;
/** The YAML library copies a line, with its indentation, once for each level above it. That matters only far down. */
const yamlLine: LinePrice = (depth) => jsonLine(depth) + Math.max(depth - 16, 0) ** 2 * 4 * COPY;

const AS_JSON: Pass = { item: 4, character: SCAN, writes: true };
/** Each string is tried against every way in which YAML could misread it. */
const AS_YAML: Pass = { item: 8, character: 4 * SCAN, writes: true };

function writer(pass: Pass, write: (value: Json, budget: Budget) => string): TemplateFunction {
  return fixed(["any"], (value, budget) => {
    budget.step(pass.item);
    measure(value, budget, pass);
    return write(value, budget);
  });
}

function indented(pass: Pass, linePrice: LinePrice, write: (value: Json, budget: Budget) => string): TemplateFunction {
  return writer(pass, (value, budget) => {
    checkSize(indentation(value, 0, budget, linePrice));
    return write(value, budget);
  });
}

export const ENCODINGS: Functions = {
  b64enc: priced({ call: 12, character: 4 * COPY }, fixed(["string"], (text) => Buffer.from(text).toString("base64"))),
  b64dec: priced({ call: 12, character: 2 * SCAN }, fixed(["string"], decodeBase64)),
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  sha512sum: digest("sha512"),
  toJson: writer(AS_JSON, (value, budget) => escapeHtml(writeJson(value, ""), budget)),
  toRawJson: writer(AS_JSON, (value) => writeJson(value, "")),
  toPrettyJson: indented(AS_JSON, jsonLine, (value, budget) => escapeHtml(writeJson(value, "\n"), budget)),
  toYaml: priced(
    { call: 120 },
    indented(AS_YAML, yamlLine, (value) => toYamlText(value, { sortKeys: true }).slice(0, -1)),
  ),
  fromJson: fixed(["string"], (text, budget) => budget.once(fromJson, text)),
  fromYaml: fixed(["string"], (text, budget) => budget.once(fromYaml, text)),
};
