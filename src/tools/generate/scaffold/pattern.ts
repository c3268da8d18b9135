import { compileRegex, TemplateError } from "../../../template/mod.ts";

/** Flags, a group's opening, a class, an escape, a repetition, or one character. */
const TOKEN =
  /\(\?[a-zA-Z-]+\)|\((?:\?(?:P?<\w+>|[a-zA-Z-]*:))?|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\\(?:[pPx]\{\w+\}|.)|(?:[*+?]|\{\d+,?\d*\})\??|./gsu;
const REPETITION = /^(?:([*+?])|\{(\d+)(,?)(\d*)\})\??$/;
const ZERO_WIDTH = /^(?:[$^]|\\[AzbB]|\(\?[a-zA-Z-]+\))$/;
const CHARACTERS = [..."a1A", ...Array.from({ length: 95 }, (_, index) => String.fromCharCode(126 - index))];
const LONGEST = 1000;

/** Guesses at text that a regular expression matches, shortest first. The caller checks them. */
export function textsMatching(pattern: string, minLength: number): string[] {
  const tokens = pattern.match(TOKEN) ?? [];
  const repeats = new Set([0, 1, Math.ceil(minLength / 2), minLength]);
  return [...repeats].map((times) => firstBranch([...tokens], times)).filter((text) => text !== "");
}

/** Takes tokens up to the end of the group. A repetition is made as nearly `times` as it allows. */
function firstBranch(tokens: string[], times: number): string {
  const branches: string[][] = [[]];
  for (let token = tokens.shift(); token !== undefined && token !== ")"; token = tokens.shift()) {
    const parts = branches.at(-1)!;
    const repetition = REPETITION.exec(token);
    if (token === "|") branches.push([]);
    else if (repetition) parts.push((parts.pop() ?? "").repeat(count(repetition, times)).slice(0, LONGEST));
    else if (ZERO_WIDTH.test(token)) parts.push("");
    else parts.push(token.startsWith("(") ? firstBranch(tokens, times) : characterFor(token));
  }
  return branches.map((parts) => parts.join("")).find(Boolean) ?? "";
}

function count([, sign, from, comma, to]: RegExpExecArray, times: number): number {
  const fewest = Number(from ?? sign === "+");
  const most = sign === "?" ? 1 : sign || comma && !to ? LONGEST : Number(to || from);
  return Math.min(Math.max(times, fewest), most, LONGEST);
}

function characterFor(token: string): string {
  if (!/^[[\\.]/.test(token)) return token;
  try {
    const regex = compileRegex(token);
    return CHARACTERS.find((character) => regex.test(character)) ?? "";
  } catch (error) {
    if (error instanceof TemplateError) return "";
    throw error;
  }
}
