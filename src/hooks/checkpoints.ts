// Deno can neither stop nor measure a thread that is busy in a loop, so hook code is made to check in.
import { tokensOf } from "./tokens.ts";

const CHECK = "__checkpoint()";

/**
 * Calls `__checkpoint`, which returns nothing, in every loop and function, and moves no line. Each call goes in front
 * of a body in a form that needs no closing bracket, so the body's end doesn't have to be found.
 */
export function withCheckpoints(script: string): string {
  const tokens = tokensOf(script);
  const classes = new Set(tokens.filter(({ type }) => type === "class").map(({ contextId }) => contextId));
  /** What stands before each parenthesis that is still open. */
  const openers: (string | undefined)[] = [];
  const insertions = new Map<number, string>();
  /** A directive counts only at the very start of a body. */
  function enterBody(brace: number): void {
    const first = tokens[brace + 1]!;
    const isStrict = first.type === "string" && first.text.slice(1, -1) === "use strict";
    insertions.set(isStrict ? first.end : tokens[brace]!.end, `;${CHECK};`);
  }
  for (const [index, { type, end }] of tokens.entries()) {
    const [previous, next] = [tokens[index - 1], tokens[index + 1]!];
    if (type === "(") {
      const opener = tokens[index - 2]?.type === "for" && previous?.text === "await" ? "for" : previous?.type;
      openers.push(opener);
      if (opener === "while") insertions.set(end, `${CHECK},`);
    } else if (type === "=>") {
      if (next.type === "{") enterBody(index + 1);
      else insertions.set(end, `${CHECK}?0:`);
    } else if (type === ")") {
      const opener = openers.pop();
      if (opener === "for") insertions.set(end, `if(${CHECK});else `);
      // A function's body is a block that follows parentheses, unless they belong to a statement or to `extends`.
      else if (next.type === "{" && !/^(if|while|switch|catch)$/.test(opener ?? "") && !classes.has(next.contextId)) {
        enterBody(index + 1);
      }
    }
  }
  const offsets = [0, ...insertions.keys()];
  const pieces = offsets.map((at, index) => (insertions.get(at) ?? "") + script.slice(at, offsets[index + 1]));
  return pieces.join("");
}
