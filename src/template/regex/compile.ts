import { RE2JS } from "re2js";
import { messageOf } from "../../common/errors.ts";
import type { Budget } from "../budget.ts";
import { TemplateError } from "../errors.ts";
import { compileCost } from "./cost.ts";

const MAX_PATTERN_LENGTH = 4096;
const MAX_COST = 600_000;
/** The cache is limited by the steps spent on compiling, which grow with the memory that a program takes. */
const CACHE_COST = 2_000_000;
/** Matches anywhere, and stops the library from looking for a one-pass program, which can take it cubic time. */
const PREAMBLE = "(?:^|)";
/** A pattern that starts with a repetition is invalid, and must not be read as repeating the preamble. */
const LEADING_REPETITION = /^(?:\(\?[-imsU]*\)|\\Q\\E)*(?:[*+?]|\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\})/;

/** As re2js compiles them. */
interface Instruction {
  readonly op: number;
  readonly out: number;
  readonly arg: number;
  matchRune(code: number): boolean;
}

export interface Program {
  readonly instructions: readonly Instruction[];
  readonly start: number;
  readonly groupNames: Readonly<Record<string, number>>;
  readonly cost: number;
  readonly regex: RE2JS;
}

const cache = new Map<string, Program>();
let cachedCost = 0;

/** Pays whether or not the cache has it, so that a render's cost doesn't depend on earlier ones. */
export function compileProgram(pattern: string, budget?: Budget): Program {
  const cached = cache.get(pattern);
  const cost = cached?.cost ?? (pattern.length > MAX_PATTERN_LENGTH ? Infinity : compileCost(pattern));
  if (cost > MAX_COST) {
    throw new TemplateError("The regular expression is too large: shorten it, or lower its repeat counts");
  }
  budget?.step(cost);
  const program = cached ?? compileAfresh(pattern, cost);
  // A Map keeps insertion order, so its first key is the least recently used.
  if (!cache.delete(pattern)) cachedCost += cost;
  cache.set(pattern, program);
  while (cachedCost > CACHE_COST) {
    const [oldest, { cost }] = cache.entries().next().value!;
    cache.delete(oldest);
    cachedCost -= cost;
  }
  return program;
}

function compileAfresh(pattern: string, cost: number): Program {
  try {
    const regex = RE2JS.compile(LEADING_REPETITION.test(pattern) ? pattern : PREAMBLE + pattern);
    const { inst, start } = regex.re2().prog as { inst: Instruction[]; start: number };
    return { instructions: inst, start, groupNames: regex.namedGroups(), cost, regex };
  } catch (error) {
    const reason = messageOf(error).replace(/^error parsing regexp: /, "").replace(`\`${PREAMBLE}`, "`");
    throw new TemplateError(`Invalid regular expression ${JSON.stringify(pattern)}: ${reason}`);
  }
}

/** An RE2 expression, which matches in linear time. `test` looks for it anywhere in the text, and pays nothing. */
export function compileRegex(pattern: string): { test(text: string): boolean } {
  return compileProgram(pattern).regex;
}
