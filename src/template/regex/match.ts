// Runs a compiled expression, and pays for each instruction. The library's own matchers can't be metered, and the most
// that one might cost (the program's size times the text's length) is far more than ordinary matches do.
import type { Budget } from "../budget.ts";
import { SCAN } from "../costs.ts";
import { compileProgram, type Program } from "./compile.ts";

// The library's operation codes, and the conditions of its empty-width instructions.
const [ALT, ALT_MATCH, CAPTURE, EMPTY_WIDTH, FAIL, MATCH, NOP] = [1, 2, 3, 4, 5, 6, 7];
const [BEGIN_LINE, END_LINE, BEGIN_TEXT, END_TEXT, WORD_BOUNDARY, NO_WORD_BOUNDARY] = [1, 2, 4, 8, 16, 32];
const STEPS_FOR_AN_INSTRUCTION = 1 / 3;

/** The group boundaries that a thread has passed, latest first. Threads share them, so forking copies nothing. */
interface Boundary {
  readonly slot: number;
  readonly position: number;
  readonly earlier: Boundary | undefined;
}

/** The threads that wait at one position, in order of priority. */
interface Threads {
  count: number;
  readonly at: number[];
  readonly boundaries: Boundary[];
}

/** Group `n` runs from `[2 * n]` to `[2 * n + 1]`, and group 0 is the whole match. */
export type Match = ReadonlyMap<number, number>;

function isWord(code: number): boolean {
  return (code >= 97 && code <= 122) || (code >= 65 && code <= 90) || (code >= 48 && code <= 57) || code === 95;
}

function conditionsAt(text: string, position: number): number {
  const before = position > 0 ? text.charCodeAt(position - 1) : -1;
  const after = position < text.length ? text.charCodeAt(position) : -1;
  return (before < 0 ? BEGIN_TEXT | BEGIN_LINE : before === 10 ? BEGIN_LINE : 0) |
    (after < 0 ? END_TEXT | END_LINE : after === 10 ? END_LINE : 0) |
    (isWord(before) === isWord(after) ? NO_WORD_BOUNDARY : WORD_BOUNDARY);
}

/** Pike's machine: all the ways of matching advance together, a character at a time. */
export class Matcher {
  readonly program: Program;
  readonly #budget: Budget;
  /** The last round in which each instruction was reached. */
  readonly #reached: number[];
  readonly #forks: Threads = { count: 0, at: [], boundaries: [] };
  /** The instructions with which a match may begin, past the start of the text. */
  readonly #openers: Threads = { count: 0, at: [], boundaries: [] };
  /** For the ASCII characters seen so far, whether a match may begin with them. */
  readonly #opens: (boolean | undefined)[] = new Array(128);
  #round = 1;
  #work = 0;

  private constructor(pattern: string, budget: Budget) {
    this.program = compileProgram(pattern, budget);
    this.#budget = budget;
    this.#reached = this.program.instructions.map(() => 0);
    this.#follow(this.#openers, this.program.start, { slot: 0, position: 0, earlier: undefined }, 0, ~BEGIN_TEXT);
  }

  static #create(pattern: string, budget: Budget): Matcher {
    return new Matcher(pattern, budget);
  }

  /** A render compiles each pattern once. */
  static of(pattern: string, budget: Budget): Matcher {
    return budget.once(Matcher.#create, pattern);
  }

  /** The leftmost match that starts at `from` or later. With `anyWillDo`, it may not be the one that Go prefers. */
  find(text: string, from: number, anyWillDo = false): Match | undefined {
    const { instructions, start } = this.program;
    this.#budget.step(4);
    let waiting: Threads = { count: 0, at: [], boundaries: [] };
    let advanced: Threads = { count: 0, at: [], boundaries: [] };
    let found: Boundary | undefined;
    this.#round++;
    for (let position = from; position <= text.length && !(found && (anyWillDo || waiting.count === 0));) {
      if (waiting.count === 0 && position > 0) {
        position = this.#skip(text, position);
        this.#round++;
      }
      if (!found) {
        this.#follow(waiting, start, { slot: 0, position, earlier: undefined }, position, conditionsAt(text, position));
      }
      this.#budget.step((this.#work + waiting.count + 1) * STEPS_FOR_AN_INSTRUCTION);
      this.#work = 0;
      this.#round++;
      const code = position < text.length ? text.codePointAt(position)! : -1;
      const next = position + (code > 0xffff ? 2 : 1);
      const conditions = conditionsAt(text, next);
      for (let index = 0; index < waiting.count; index++) {
        const instruction = instructions[waiting.at[index]!]!;
        const earlier = waiting.boundaries[index]!;
        if (instruction.op === MATCH) {
          // The threads after this one could only find a match that is preferred less.
          found = { slot: 1, position, earlier };
          break;
        }
        if (code >= 0 && instruction.matchRune(code)) {
          this.#follow(advanced, instruction.out, earlier, next, conditions);
        }
      }
      const spent = waiting;
      spent.count = 0;
      waiting = advanced;
      advanced = spent;
      position = next;
    }
    if (!found) return undefined;
    const match = new Map<number, number>();
    for (let each: Boundary | undefined = found; each; each = each.earlier) {
      if (!match.has(each.slot)) match.set(each.slot, each.position);
    }
    return match;
  }

  /** The next position at which a match may begin. Most of a text is passed over here, at a fraction of the cost. */
  #skip(text: string, position: number): number {
    if (this.#openers.count === 0) return text.length;
    for (; position < text.length; position++) {
      const code = text.charCodeAt(position);
      if (code >= 128 || (this.#opens[code] ??= this.#mayOpen(code))) break;
      if (position % 32 === 0) this.#budget.step(32 * SCAN);
    }
    return position;
  }

  #mayOpen(code: number): boolean {
    this.#budget.step(this.#openers.count * STEPS_FOR_AN_INSTRUCTION);
    const { instructions } = this.program;
    return this.#openers.at.some((at) => instructions[at]!.op === MATCH || instructions[at]!.matchRune(code));
  }

  /** Adds to `threads` every instruction that reads a character, or matches, and is reached without reading one. */
  #follow(threads: Threads, at: number, boundary: Boundary, position: number, conditions: number): void {
    const { instructions } = this.program;
    const forks = this.#forks;
    for (;;) {
      this.#work++;
      const { op, out, arg } = instructions[at]!;
      const isNew = this.#reached[at] !== this.#round;
      this.#reached[at] = this.#round;
      if (isNew && op !== FAIL) {
        if (op === ALT || op === ALT_MATCH) push(forks, arg, boundary);
        else if (op === CAPTURE) {
          this.#work += 2;
          boundary = { slot: arg, position, earlier: boundary };
        } else if (op !== NOP && op !== EMPTY_WIDTH) push(threads, at, boundary);
        if (op <= CAPTURE || op === NOP || (op === EMPTY_WIDTH && (arg & ~conditions) === 0)) {
          at = out;
          continue;
        }
      }
      if (forks.count === 0) return;
      at = forks.at[--forks.count]!;
      boundary = forks.boundaries[forks.count]!;
    }
  }
}

function push(threads: Threads, at: number, boundary: Boundary): void {
  threads.at[threads.count] = at;
  threads.boundaries[threads.count++] = boundary;
}

/** Whether the RE2 expression is found anywhere in the text. */
export function matchesRegex(pattern: string, text: string, budget: Budget): boolean {
  return Matcher.of(pattern, budget).find(text, 0, true) !== undefined;
}
