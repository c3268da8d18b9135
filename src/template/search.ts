// Searching and replacing that charge the budget as they go. V8's own can't be stopped part of the way.
import { type Budget, checkSize } from "./budget.ts";
import { COPY, SCAN } from "./costs.ts";

/** V8's search takes quadratic time for a long pattern, so it is given only the start of one. */
const LONGEST_NEEDLE = 16;

/** As `text.indexOf(part, from)`. The caller pays for one scan of the text. */
export function indexOf(text: string, part: string, from: number, budget: Budget): number {
  if (part.length <= LONGEST_NEEDLE) return text.indexOf(part, from);
  const start = part.slice(0, LONGEST_NEEDLE);
  for (let at = text.indexOf(start, from); at >= 0; at = text.indexOf(start, at + 1)) {
    budget.step(2 + part.length * COPY);
    if (text.slice(at, at + part.length) === part) return at;
  }
  return -1;
}

export function includes(text: string, part: string, budget: Budget): boolean {
  budget.step(text.length * SCAN);
  return indexOf(text, part, 0, budget) >= 0;
}

/** An empty separator gives the characters. */
export function split(separator: string, text: string, budget: Budget): string[] {
  budget.step(text.length * (separator === "" ? 1 : SCAN));
  if (separator === "") return [...text];
  const parts: string[] = [];
  let position = 0;
  for (let at; (at = indexOf(text, separator, position, budget)) >= 0; position = at + separator.length) {
    budget.step(1.5);
    parts.push(text.slice(position, at));
  }
  parts.push(text.slice(position));
  return parts;
}

/** As `text.replace`, for a global pattern that takes linear time. */
export function replaceEach(
  text: string,
  pattern: RegExp,
  budget: Budget,
  replacement: (found: string, match: RegExpExecArray) => string,
): string {
  // Unicode classes are searched range by range.
  budget.step(text.length * (pattern.unicode && /[^\0-\xff]/.test(text) ? 1 : SCAN));
  let result = "";
  let position = 0;
  pattern.lastIndex = 0;
  for (let match; (match = pattern.exec(text));) {
    budget.step(6);
    result += text.slice(position, match.index) + replacement(match[0], match);
    checkSize(result.length);
    position = match.index + match[0].length;
    pattern.lastIndex = match[0] ? position : position + (text.codePointAt(position)! > 0xffff ? 2 : 1);
  }
  return result + text.slice(position);
}
