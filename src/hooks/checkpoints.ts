// Deno can neither stop nor measure a thread that is busy in a loop, so hook code is made to check in.
import { type AnyNode, parse } from "acorn";

const LOOP = /^(While|DoWhile|For|ForIn|ForOf)Statement$/;
const CHECK = "__checkpoint()";

/** Calls `__checkpoint` in every loop and function, and moves no line. Throws on a syntax error. */
export function withCheckpoints(script: string): string {
  const insertions: [offset: number, text: string][] = [];

  function visit(value: unknown): void {
    if (typeof value !== "object" || value === null) return;
    const node = value as AnyNode;
    const hasCheck = LOOP.test(node.type) || /Function/.test(node.type);
    const body = hasCheck && "body" in node ? node.body as AnyNode : undefined;
    if (body?.type === "BlockStatement") {
      insertions.push([body.start + 1, `${CHECK};`]);
    } else if (body) {
      const isLoop = LOOP.test(node.type);
      insertions.push([body.start, isLoop ? `{${CHECK};` : `(${CHECK},`]);
      visit(body);
      insertions.push([body.end, isLoop ? "}" : ")"]);
    }
    for (const child of Object.values(node)) if (child !== body || body?.type === "BlockStatement") visit(child);
  }

  visit(parse(script, { ecmaVersion: "latest", sourceType: "module" }));
  // The sort is stable, so at one offset an inner body closes before an outer one.
  insertions.sort(([a], [b]) => a - b);
  const parts = insertions.map(([offset, text], index) => script.slice(insertions[index - 1]?.[0] ?? 0, offset) + text);
  return parts.join("") + script.slice(insertions.at(-1)?.[0] ?? 0);
}
