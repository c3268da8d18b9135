import { Buffer } from "node:buffer";
import { posix } from "node:path";
import { UserError } from "../../common/errors.ts";
import { type Budget, checkSize, ITEMS_PER_STEP } from "../budget.ts";
import { fixed, type Functions, type TemplateFunction, variadic } from "../signature.ts";
import { printValue, sliceBytes } from "../values.ts";
import { joinPrinted } from "./built-ins.ts";
import { quote } from "./printf.ts";

function split(separator: string, text: string, budget: Budget): string[] {
  const parts = separator === "" ? [...text] : text.split(separator);
  budget.step(parts.length / ITEMS_PER_STEP);
  return parts;
}

function replace(old: string, replacement: string, text: string, budget: Budget): string {
  const parts = old === "" ? ["", ...split(old, text, budget), ""] : split(old, text, budget);
  checkSize(text.length + (parts.length - 1) * (replacement.length - old.length));
  return parts.join(replacement);
}

function repeat(count: number, text: string): string {
  if (count < 0) throw new UserError("The count must not be negative");
  checkSize(count * text.length);
  return text.repeat(count);
}

function indent(width: number, text: string, budget: Budget): string {
  const margin = repeat(width, " ");
  return margin + replace("\n", `\n${margin}`, text, budget);
}

function trimAll(cutset: string, text: string, budget: Budget): string {
  const cut = new Set(cutset);
  const characters = split("", text, budget);
  const kept = (character: string) => !cut.has(character);
  return characters.slice(Math.max(0, characters.findIndex(kept)), characters.findLastIndex(kept) + 1).join("");
}

function truncate(count: number, text: string): string {
  const length = Buffer.byteLength(text);
  return count < 0
    ? sliceBytes(text, Math.max(0, length + count), length)
    : sliceBytes(text, 0, Math.min(count, length));
}

function substring(start: number, end: number, text: string): string {
  const length = Buffer.byteLength(text);
  return sliceBytes(text, Math.min(length, Math.max(0, start)), end < 0 ? length : Math.min(end, length));
}

function delimited(text: string, separator: string): string {
  return text.replace(/(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|[-_\s]/gu, separator).toLowerCase();
}

/** A function of one string, which works on it a word or a character at a time. */
function recase(change: (text: string) => string): TemplateFunction {
  return fixed(["string"], (text, budget) => {
    budget.step(text.length / ITEMS_PER_STEP);
    return change(text);
  });
}

export const STRINGS: Functions = {
  toString: fixed(["present"], printValue),
  upper: fixed(["string"], (text) => text.toUpperCase()),
  lower: fixed(["string"], (text) => text.toLowerCase()),
  title: recase((text) => text.replace(/(?<![\p{L}\p{N}_])\p{Ll}/gu, (letter) => letter.toUpperCase())),
  untitle: recase((text) => text.replace(/(?<!\S)\p{Lu}/gu, (letter) => letter.toLowerCase())),
  snakecase: recase((text) => delimited(text, "_")),
  kebabcase: recase((text) => delimited(text, "-")),
  camelcase: recase((text) =>
    text.replace(/(?:^|(?<!^)[-_\s])([^-_\s])/gu, (_all, first: string) => first.toUpperCase())
  ),
  nospace: recase((text) => text.replace(/\s/g, "")),
  trim: fixed(["string"], (text) => text.trim()),
  trimAll: fixed(["string", "string"], trimAll),
  trimPrefix: fixed(["string", "string"], (prefix, text) => text.startsWith(prefix) ? text.slice(prefix.length) : text),
  trimSuffix: fixed(
    ["string", "string"],
    (suffix, text) => text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  ),
  trunc: fixed(["count", "string"], truncate),
  substr: fixed(["count", "count", "string"], substring),
  contains: fixed(["string", "string"], (part, text) => text.includes(part)),
  hasPrefix: fixed(["string", "string"], (prefix, text) => text.startsWith(prefix)),
  hasSuffix: fixed(["string", "string"], (suffix, text) => text.endsWith(suffix)),
  replace: fixed(["string", "string", "string"], replace),
  repeat: fixed(["count", "string"], repeat),
  indent: fixed(["count", "string"], indent),
  nindent: fixed(["count", "string"], (width, text, budget) => `\n${indent(width, text, budget)}`),
  quote: variadic([], "present", (values) => joinPrinted(values, " ", (value) => quote(printValue(value)))),
  squote: variadic([], "present", (values) => joinPrinted(values, " ", (value) => `'${printValue(value)}'`)),
  cat: variadic([], "present", (values) => joinPrinted(values, " ")),
  plural: fixed(["string", "string", "count"], (one, many, count) => count === 1 ? one : many),
  splitList: fixed(["string", "string"], split),
  base: fixed(["string"], (path) => posix.basename(path) || (path ? "/" : ".")),
  dir: fixed(["string"], (path) => posix.normalize(posix.dirname(`${path}_`))),
  ext: fixed(
    ["string"],
    (path) => path.lastIndexOf(".") > path.lastIndexOf("/") ? path.slice(path.lastIndexOf(".")) : "",
  ),
};
