import { Buffer } from "node:buffer";
import { posix } from "node:path";
import { UserError } from "../../common/errors.ts";
import { type Budget, checkSize } from "../budget.ts";
import { SCAN } from "../costs.ts";
import { includes, replaceEach, split } from "../search.ts";
import { fixed, type Functions, priced, type TemplateFunction, variadic } from "../signature.ts";
import { printValue, sliceBytes } from "../values.ts";
import { joinPrinted } from "./built-ins.ts";
import { quote } from "./printf.ts";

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
  const cut = new Set(split("", cutset, budget));
  const characters = split("", text, budget);
  const kept = (character: string) => !cut.has(character);
  return characters.slice(Math.max(0, characters.findIndex(kept)), characters.findLastIndex(kept) + 1).join("");
}

function truncate(count: number, text: string, budget: Budget): string {
  const length = Buffer.byteLength(text);
  return count < 0
    ? sliceBytes(text, Math.max(0, length + count), length, budget)
    : sliceBytes(text, 0, Math.min(count, length), budget);
}

function substring(start: number, end: number, text: string, budget: Budget): string {
  const length = Buffer.byteLength(text);
  return sliceBytes(text, Math.min(length, Math.max(0, start)), end < 0 ? length : Math.min(end, length), budget);
}

// `startsWith` and `endsWith` compare a character at a time, which is many times slower.
function hasPrefix(prefix: string, text: string): boolean {
  return text.slice(0, prefix.length) === prefix;
}

function hasSuffix(suffix: string, text: string): boolean {
  return text.slice(Math.max(0, text.length - suffix.length)) === suffix;
}

/** Go's `path.Dir`. `posix.normalize` copies all that it has so far for each `..`, which takes quadratic time. */
function directoryOf(path: string): string {
  const isRooted = path.startsWith("/");
  const kept: string[] = [];
  for (const name of path.split("/").slice(0, -1)) {
    if (name === ".." && kept.length > 0 && kept.at(-1) !== "..") kept.pop();
    else if (name !== "" && name !== "." && !(name === ".." && isRooted)) kept.push(name);
  }
  return (isRooted ? "/" : "") + kept.join("/") || ".";
}

/** A function of one string that costs this much for each character. */
function ofText(character: number, body: (text: string, budget: Budget) => string): TemplateFunction {
  return priced({ call: 2, character }, fixed(["string"], body));
}

function replacing(pattern: RegExp, change: (found: string, match: RegExpExecArray) => string): TemplateFunction {
  return ofText(2 * SCAN, (text, budget) => replaceEach(text, pattern, budget, change));
}

const WORD_BREAK = /(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|[-_\s]/gu;

function delimited(separator: string): TemplateFunction {
  return ofText(1, (text, budget) => replaceEach(text, WORD_BREAK, budget, () => separator).toLowerCase());
}

/** Prints each argument in `style`, with spaces between them. */
function spaced(style: (text: string, budget: Budget) => string): TemplateFunction {
  return variadic(
    [],
    "present",
    (values, budget) => joinPrinted(values, " ", budget, (value) => style(printValue(value, budget), budget)),
  );
}

export const STRINGS: Functions = {
  toString: fixed(["present"], printValue),
  upper: ofText(2 * SCAN, (text) => text.toUpperCase()),
  lower: ofText(2 * SCAN, (text) => text.toLowerCase()),
  title: replacing(/(?<![\p{L}\p{N}_])\p{Ll}/gu, (letter) => letter.toUpperCase()),
  untitle: replacing(/(?<!\S)\p{Lu}/gu, (letter) => letter.toLowerCase()),
  snakecase: delimited("_"),
  kebabcase: delimited("-"),
  camelcase: replacing(/(?:^|(?<!^)[-_\s])([^-_\s])/gu, (_found, [, first]) => first!.toUpperCase()),
  nospace: replacing(/\s+/g, () => ""),
  trim: ofText(SCAN / 2, (text) => text.trim()),
  trimAll: fixed(["string", "string"], trimAll),
  trimPrefix: fixed(["string", "string"], (prefix, text) => hasPrefix(prefix, text) ? text.slice(prefix.length) : text),
  trimSuffix: fixed(
    ["string", "string"],
    (suffix, text) => hasSuffix(suffix, text) ? text.slice(0, text.length - suffix.length) : text,
  ),
  trunc: fixed(["count", "string"], truncate),
  substr: fixed(["count", "count", "string"], substring),
  contains: fixed(["string", "string"], (part, text, budget) => includes(text, part, budget)),
  hasPrefix: fixed(["string", "string"], hasPrefix),
  hasSuffix: fixed(["string", "string"], hasSuffix),
  replace: fixed(["string", "string", "string"], replace),
  repeat: fixed(["count", "string"], repeat),
  indent: fixed(["count", "string"], indent),
  nindent: fixed(["count", "string"], (width, text, budget) => `\n${indent(width, text, budget)}`),
  quote: spaced(quote),
  squote: spaced((text) => `'${text}'`),
  cat: spaced((text) => text),
  plural: fixed(["string", "string", "number"], (one, many, { above, below }) => above === below ? one : many),
  splitList: fixed(["string", "string"], split),
  base: ofText(SCAN, (path) => posix.basename(path) || (path ? "/" : ".")),
  dir: ofText(1, directoryOf),
  ext: ofText(SCAN, (path) => path.lastIndexOf(".") > path.lastIndexOf("/") ? path.slice(path.lastIndexOf(".")) : ""),
};
