import { type Budget, checkSize } from "../budget.ts";
import { type Match, Matcher, matchesRegex } from "../regex/match.ts";
import { replaceEach } from "../search.ts";
import { fixed, type Functions } from "../signature.ts";

/** Go's successive matches, which leave out an empty one that touches the one before. */
function* matches(pattern: string, text: string, limit: number, budget: Budget): Iterable<[number, number, Match]> {
  const matcher = Matcher.of(pattern, budget);
  let previousEnd = -1;
  for (let count = 0, from = 0, match; count !== limit && (match = matcher.find(text, from));) {
    budget.step(6);
    const [start, end] = [match.get(0)!, match.get(1)!];
    from = end > start ? end : end + (text.codePointAt(end)! > 0xffff ? 2 : 1);
    if (end === previousEnd) continue;
    previousEnd = end;
    count++;
    yield [start, end, match];
  }
}

function findAll(pattern: string, text: string, limit: number, budget: Budget): string[] {
  return Array.from(matches(pattern, text, limit, budget), ([start, end]) => text.slice(start, end));
}

function replaceAll(pattern: string, text: string, replacement: (match: Match) => string, budget: Budget): string {
  let result = "";
  let position = 0;
  for (const [start, end, match] of matches(pattern, text, -1, budget)) {
    result += text.slice(position, start) + replacement(match);
    position = end;
    checkSize(result.length);
  }
  return result + text.slice(position);
}

/** Fills in `$1`, `${1}`, `${name}` and `$$`. A group that doesn't exist is empty, as in Go. */
function replaceExpanded(pattern: string, text: string, template: string, budget: Budget): string {
  const names = Matcher.of(pattern, budget).program.groupNames;
  function groupOf(name: string, match: Match): string {
    const group = /^\d+$/.test(name) ? Number(name) : Object.hasOwn(names, name) ? names[name]! : -1;
    return text.slice(match.get(2 * group) ?? 0, match.get(2 * group + 1) ?? 0);
  }
  const expand = (match: Match) =>
    replaceEach(template, /\$(?:\$|(\w+)|\{(\w+)\})/g, budget, (_found, [, bare, braced]) => {
      const name = bare ?? braced;
      return name === undefined ? "$" : groupOf(name, match);
    });
  return replaceAll(pattern, text, expand, budget);
}

function split(pattern: string, text: string, limit: number, budget: Budget): string[] {
  if (limit === 0) return [];
  if (text === "" && pattern !== "") return [""];
  const parts: string[] = [];
  let [position, lastStart] = [0, 0];
  for (const [start, end] of matches(pattern, text, limit, budget)) {
    if (parts.length === limit - 1) break;
    lastStart = start;
    if (end > 0) parts.push(text.slice(position, start));
    position = end;
  }
  return lastStart === text.length ? parts : [...parts, text.slice(position)];
}

export const REGEXES: Functions = {
  regexMatch: fixed(["string", "string"], matchesRegex),
  regexFind: fixed(["string", "string"], (pattern, text, budget) => findAll(pattern, text, 1, budget)[0] ?? ""),
  regexFindAll: fixed(["string", "string", "count"], findAll),
  regexSplit: fixed(["string", "string", "count"], split),
  regexReplaceAll: fixed(["string", "string", "string"], replaceExpanded),
  regexReplaceAllLiteral: fixed(
    ["string", "string", "string"],
    (pattern, text, replacement, budget) => replaceAll(pattern, text, () => replacement, budget),
  ),
  regexQuoteMeta: fixed(
    ["string"],
    (text, budget) => replaceEach(text, /[\\.+*?()|[\]{}^$]/g, budget, (character) => `\\${character}`),
  ),
};
