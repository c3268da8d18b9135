import { RE2JS } from "re2js";
import { messageOf } from "../../common/errors.ts";
import { type Budget, BYTES_PER_STEP, checkSize } from "../budget.ts";
import { TemplateError } from "../errors.ts";
import { fixed, type Functions } from "../signature.ts";

const CACHE_SIZE = 128;
const MAX_PATTERN_LENGTH = 4096;
const MAX_PROGRAM_SIZE = 20_000;
const cache = new Map<string, RE2JS>();

type Matcher = ReturnType<RE2JS["matcher"]>;

function compile(pattern: string): RE2JS {
  const regex = cache.get(pattern) ?? compileAfresh(pattern);
  // A Map keeps insertion order, so its first key is the least recently used.
  cache.delete(pattern);
  cache.set(pattern, regex);
  if (cache.size > CACHE_SIZE) cache.delete(cache.keys().next().value!);
  return regex;
}

function compileAfresh(pattern: string): RE2JS {
  let regex: RE2JS | undefined;
  try {
    if (pattern.length <= MAX_PATTERN_LENGTH) regex = RE2JS.compile(pattern);
  } catch (error) {
    const reason = messageOf(error).replace(/^error parsing regexp: /, "");
    throw new TemplateError(`Invalid regular expression ${JSON.stringify(pattern)}: ${reason}`);
  }
  if (regex && regex.programSize() <= MAX_PROGRAM_SIZE) return regex;
  throw new TemplateError("The regular expression is too large: shorten it, or lower its repeat counts");
}

/** An RE2 expression, which matches in linear time. `test` looks for it anywhere in the text. */
export function compileRegex(pattern: string): { test(text: string): boolean } {
  const regex = compile(pattern);
  return { test: (text) => regex.test(text) };
}

/** Pays for compiling whether or not the cache has it, so that a render's cost doesn't depend on earlier ones. */
function prepare(pattern: string, text: string, budget: Budget): RE2JS {
  const regex = compile(pattern);
  budget.step(pattern.length + regex.programSize() * (1 + text.length / BYTES_PER_STEP));
  return regex;
}

/** Go's successive matches, which leave out an empty one that touches the one before. */
function* matches(pattern: string, text: string, limit: number, budget: Budget): Iterable<Matcher> {
  const matcher = prepare(pattern, text, budget).matcher(text);
  // With a repetition in a branch that fails late, each search can read to the end of the text before it settles.
  const rereads = /[*+]/.test(pattern) && /\||\)[?*{]/.test(pattern);
  let previousEnd = -1;
  for (let count = 0; count !== limit && matcher.find();) {
    budget.step(2 + (rereads ? (text.length - matcher.end()) / BYTES_PER_STEP : 0));
    if (matcher.end() === previousEnd) continue;
    previousEnd = matcher.end();
    count++;
    yield matcher;
  }
}

function findAll(pattern: string, text: string, limit: number, budget: Budget): string[] {
  return Array.from(matches(pattern, text, limit, budget), (match) => match.group() ?? "");
}

function replaceAll(pattern: string, text: string, replacement: (match: Matcher) => string, budget: Budget): string {
  let result = "";
  let position = 0;
  for (const match of matches(pattern, text, -1, budget)) {
    result += text.slice(position, match.start()) + replacement(match);
    position = match.end();
    checkSize(result.length);
  }
  return result + text.slice(position);
}

/** Fills in `$1`, `${1}`, `${name}` and `$$`. A group that doesn't exist is empty, as in Go. */
function expand(template: string, match: Matcher, budget: Budget): string {
  let size = 0;
  return template.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_all, bare?: string, braced?: string) => {
    budget.step();
    const name = bare ?? braced;
    if (name === undefined) return "$";
    const names = match.pattern().namedGroups();
    const group = /^\d+$/.test(name) ? Number(name) : Object.hasOwn(names, name) ? names[name] : undefined;
    const text = group !== undefined && group <= match.groupCount() ? match.group(group) ?? "" : "";
    checkSize(size += text.length);
    return text;
  });
}

function split(pattern: string, text: string, limit: number, budget: Budget): string[] {
  if (limit === 0) return [];
  if (text === "" && pattern !== "") return [""];
  const parts: string[] = [];
  let [position, lastStart] = [0, 0];
  for (const match of matches(pattern, text, limit, budget)) {
    if (parts.length === limit - 1) break;
    lastStart = match.start();
    if (match.end() > 0) parts.push(text.slice(position, lastStart));
    position = match.end();
  }
  return lastStart === text.length ? parts : [...parts, text.slice(position)];
}

export const REGEXES: Functions = {
  regexMatch: fixed(["string", "string"], (pattern, text, budget) => prepare(pattern, text, budget).test(text)),
  regexFind: fixed(["string", "string"], (pattern, text, budget) => findAll(pattern, text, 1, budget)[0] ?? ""),
  regexFindAll: fixed(["string", "string", "count"], findAll),
  regexSplit: fixed(["string", "string", "count"], split),
  regexReplaceAll: fixed(
    ["string", "string", "string"],
    (pattern, text, template, budget) => replaceAll(pattern, text, (match) => expand(template, match, budget), budget),
  ),
  regexReplaceAllLiteral: fixed(
    ["string", "string", "string"],
    (pattern, text, replacement, budget) => replaceAll(pattern, text, () => replacement, budget),
  ),
  regexQuoteMeta: fixed(["string"], (text) => text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")),
};
