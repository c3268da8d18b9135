import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { UserError } from "../../common/errors.ts";
import { isObject, type Json, parseJson } from "../../common/json.ts";
import { toYamlText } from "../../common/yaml.ts";
import { type Budget, checkSize, ITEMS_PER_STEP, measure } from "../budget.ts";
import { fixed, type Functions, type TemplateFunction } from "../signature.ts";
import { decodeUtf8, sortedEntries } from "../values.ts";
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
  return fixed(["string"], (text) => createHash(algorithm).update(text).digest("hex"));
}

/** JSON with sorted keys. `margin` is a newline and the current indentation, or empty for a single line. */
function writeJson(value: Json, margin: string): string {
  const inner = margin && `${margin}  `;
  const enclose = (items: string[]) => items.length === 0 ? "" : inner + items.join(`,${inner}`) + margin;
  if (Array.isArray(value)) return `[${enclose(value.map((item) => writeJson(item, inner)))}]`;
  if (!isObject(value)) return typeof value === "bigint" ? `${value}` : JSON.stringify(value);
  const colon = margin ? ": " : ":";
  return `{${
    enclose(sortedEntries(value).map(([key, item]) => JSON.stringify(key) + colon + writeJson(item, inner)))
  }}`;
}

/** Go escapes these in JSON, and checksums of the text should match Helm's. */
function escapeHtml(json: string): string {
  return json.replace(/[<>&\u2028\u2029]/g, (character) => `\\u${hex(character.charCodeAt(0), 4)}`);
}

/** The least that indenting adds, which for a deep value is far more than the value itself. */
function indentation(value: Json | undefined, depth: number): number {
  if (typeof value === "string") return depth * value.split("\n").length;
  if (typeof value !== "object" || value === null) return depth;
  return Object.values(value).reduce<number>((sum, item) => sum + indentation(item, depth + 1), depth);
}

function indented(write: (value: Json) => string): TemplateFunction {
  return fixed(["deep"], (value) => {
    checkSize(indentation(value, 0));
    return write(value);
  });
}

function isFinite(value: Json | undefined): boolean {
  if (typeof value === "object" && value !== null) return Object.values(value).every(isFinite);
  return typeof value !== "number" || Number.isFinite(value);
}

function fromJson(text: string, budget: Budget): Json {
  budget.step(text.length / ITEMS_PER_STEP / 4);
  let value: Json;
  try {
    value = parseJson(text);
  } catch {
    // The parser's message quotes the text, which may be a Secret's.
    throw new UserError("The string is not valid JSON");
  }
  measure(value, budget);
  if (!isFinite(value)) throw new UserError("The JSON has a number that is too large");
  return value;
}

export const ENCODINGS: Functions = {
  b64enc: fixed(["string"], (text) => Buffer.from(text).toString("base64")),
  b64dec: fixed(["string"], decodeBase64),
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  sha512sum: digest("sha512"),
  toJson: fixed(["deep"], (value) => escapeHtml(writeJson(value, ""))),
  toRawJson: fixed(["deep"], (value) => writeJson(value, "")),
  toPrettyJson: indented((value) => escapeHtml(writeJson(value, "\n"))),
  toYaml: indented((value) => toYamlText(value, { sortKeys: true }).slice(0, -1)),
  fromJson: fixed(["string"], fromJson),
  fromYaml: fixed(["string"], fromYaml),
};
