import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { runInThisContext } from "node:vm";
import { compileModule } from "../../src/hooks/compile-module.ts";
import { Diagnostics, locate } from "../../src/katalog/diagnostics.ts";

function compile(text) {
  const diagnostics = new Diagnostics();
  const compiled = compileModule({ name: "hooks.ts", text, directory: "." }, diagnostics);
  return { ...compiled, faults: diagnostics.all.map(({ origin, message }) => `${locate(origin)}: ${message}`) };
}

describe("a compiled hook module", () => {
  for (
    const [text, result, checks] of [
      ["while (n < 2) n++;", 2, 3],
      ["do n++; while (n < 2)", 2, 2],
      ["for (;;) if (++n === 2) break;", 2, 2],
      ["for (const _ in [1, 2]) n++", 2, 2],
      ["for await (const item of [1, 2]) { n += item }", 3, 2],
      ["outer: for (const a of [1, 2]) for (const _ of [1, 2]) { n += a; continue outer }", 3, 4],
      ["if (n) for (;;); else n = 5", 5, 0],
      ["const add = (a) => (b) => n = a + b; add(1)(2)", 3, 2],
      ["n = (() => { return 1 })() + (true ? () => ({ a: 1 }) : 0)().a", 2, 2],
      ["function* one(): Generator<number> { yield 1 } [n] = one()", 1, 1],
      [
        "const o = { get a() { return 1 }, catch() { return 1 }, for() { return 1 } }; n = o.a + o.catch() + o.for()",
        3,
        3,
      ],
      ["class A extends Object(Object) { constructor(public a = 4) { super() } } n = new A().a", 4, 1],
      ["switch (n) { case 0: n = 1 } try { throw 1 } catch (e) { if (e) { n++ } }", 2, 0],
      ["n = `${[1].map((a) => a)} while (a) {`.length + /for (;;) =>/.source.length", 24, 1],
    ]
  ) {
    it(`has a checkpoint in each loop and function of: ${text}`, async () => {
      const { code, faults } = compile(`let n = 0;\n${text}\nexport const result = n;`);
      assert.deepEqual(faults, []);
      const [exports, calls] = [{}, []];
      await runInThisContext(code)(exports, undefined, {}, undefined, () => void calls.push(1));
      assert.deepEqual([exports.result, calls.length], [result, checks]);
    });
  }

  it("names its exports, unless it passes on all of another's", () => {
    const text =
      `const a = 1, b = 2; export { a, b as c, }; export {}; export { d as e } from "./d.ts"; export * as f from "./f.ts";
      export const g = (x) => x, { h, i: [j] } = {}; export async function k(y) {} export class L {} export enum M {}
      export type N = 1; export default function o() {}`;
    assert.deepEqual(compile(text).exports, ["a", "c", "e", "f", "g", "h", "j", "k", "L", "M", "default"]);
    assert.equal(compile('export * from "./a.ts";').exports, undefined);
  });

  it("names its imports, and takes no property for one", () => {
    const text = 'import "./a.ts"; export { b } from "./\\u0062.ts"; import(`./c.ts`); o.import("d"); o.import.meta;';
    const { imports, code } = compile(text);
    assert.deepEqual(imports.map(({ specifier, dynamic }) => [specifier, dynamic]), [
      ["./a.ts", false],
      ["./b.ts", false],
      ["./c.ts", true],
    ]);
    assert.match(code, /o\.import\("d"\); o\.import\.meta/);
    for (const name of ['"./a" + b', "`./${a}.ts`"]) {
      assert.match(compile(`import(${name})`).faults[0], /computed name/);
    }
  });

  it("has the line of a fault that only V8 finds", () => {
    const { faults } = compile(
      `${"// A line\n".repeat(20)}function f() {\n  let a;\n  let a;\n}\n${"f();\n".repeat(20)}`,
    );
    assert.deepEqual(faults, [
      "hooks.ts:23:1: Syntax error in a hook module: Identifier 'a' has already been declared",
    ]);
  });
});
