import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, it } from "node:test";
import { loadModules } from "../../src/hooks/modules.ts";
import { checkResult } from "../../src/hooks/result.ts";
import { ork } from "../cli/ork.ts";
import { katalogOf } from "../support/operator.ts";
import { folderOf, useRunner } from "./support.ts";

const PROJECT = {
  "hooks.ts": `import { basename } from "node:path";
    import os from "node:os";
    import type { HookContext } from "@nowhere/orkestra";
    import { type Resource } from "../no/mod.ts";
    import { Tier, twice } from "./lib/tier.ts";
    import prices from "./prices.json" with { type: "json" };
    export * from "./finalize.js";
    export const base = await Promise.resolve(21);
    // import "./in-a-comment.ts";
    export async function reconcile({ cr, child, args }: HookContext) {
      const { late } = await import("./late.mjs");
      const found: Resource = child("Secret", "b");
      const file = basename(import.meta.url);
      return { values: { tier: Tier.Pro, n: twice(), late, file, eol: os.EOL, text: "import.meta", ...prices, ...args, ...cr.spec, ...found.data } };
    }`,
  "lib/tier.ts":
    'import { base } from "../hooks.ts"; export enum Tier { Pro = "pro" } export const twice = () => base * 2;',
  "prices.json": '{"price": 3}',
  "finalize.js": 'export function finalize({ cr }) { throw "Still " + cr.metadata.name; }',
  "late.mjs": "export const late = true;",
};

describe("a hook module", () => {
  it("imports TypeScript, JavaScript, JSON, built-ins and types, and gets its context", async () => {
    const { run } = await useRunner(PROJECT, { args: { region: "eu" } });
    const children = ["a", "b"].map((name) => ({ kind: "Secret", metadata: { name }, data: { secret: name } }));
    const imported = { tier: "pro", n: 42, late: true, file: "hooks.ts", eol: "\n", text: "import.meta", price: 3 };
    assert.deepEqual(await run({ big: 2n ** 60n }, { children }), {
      values: { ...imported, region: "eu", big: 2n ** 60n, secret: "b" },
    });
    await assert.rejects(run({}, { hook: "finalize" }), { message: "The finalize hook failed: Still web" });
  });

  it("tells which parts of the status it read, and may return them", async () => {
    const { runner } = await useRunner({
      "hooks.ts": "export const reconcile = ({ cr }) => ({ values: cr.status.db });",
    });
    const cr = { apiVersion: "test.io/v1", kind: "App", metadata: { name: "a" }, status: { db: { id: 1 }, other: 2 } };
    assert.deepEqual(await runner.reconcile(cr, [], new AbortController().signal), {
      values: { id: 1 },
      statusReads: [[], ["db"], ["db", "id"]],
    });
  });

  it("lists the files that it needs to run", async () => {
    const folder = folderOf({
      ...PROJECT,
      "unused.ts": "",
      "broken.ts": 'import "./gone.ts"; export * from "./late.mjs";',
    });
    const files = await loadModules(join(folder, "hooks.ts"));
    assert.deepEqual(files.map(({ path }) => relative(folder, path)), Object.keys(PROJECT));
    await assert.rejects(
      loadModules(join(folder, "broken.ts")),
      /gone.ts": there is no such file \(.*broken.ts:1:9\)/,
    );
  });

  it("writes its console and its logger to the log", async () => {
    const { run, log } = await useRunner({
      "hooks.ts": `export function reconcile({ log }) {
        console.log("%d", 1, { a: 2 }); console.error("Two"); process.stdout.write("Three\\n"); log.warn("Four", { n: 4 });
      }`,
    });
    await run({});
    assert.deepEqual(log.records, [
      { level: "info", message: "1 { a: 2 }", key: "shop/web", source: "hook" },
      { level: "warn", message: "Two", key: "shop/web", source: "hook" },
      { level: "info", message: "Three", key: "shop/web", source: "hook" },
      { level: "warn", message: "Four", n: 4, key: "shop/web", source: "hook" },
    ]);
  });

  it("has all its faults located by ork validate, and is not run", async () => {
    const entry = (name) =>
      `name: ${name}\napiTypes: { group: a.io, version: v1, kind: K${name} }\noperatorBox: { hooks: { module: ./${name}.ts } }`;
    const cwd = folderOf({
      "katalog.yaml": katalogOf(entry("a"), entry("b"), entry("c")),
      "a.ts":
        'import "./syntax.ts";\nimport "./b";\nimport "lodash";\nimport "./twice.js";\nexport const reconcile = (n) => import(n);',
      "syntax.ts": "const a: number = 1;\nconst b = ;",
      "twice.js": "let a;\nlet a;",
      "b.ts": "export default {};",
      "c.ts": 'import fs from "node:fs"; fs.writeFileSync("ran", ""); export function finalize() {}',
    });
    const { code, stderr } = await ork(["validate"], { cwd });
    assert.equal(code, 1);
    assert.match(stderr, /syntax.ts:2:11: error: Syntax error in a hook module: Unexpected token/);
    assert.match(stderr, /twice.js:\d:1: error: .*'a' has already been declared/);
    assert.match(stderr, /a.ts:2:9: error: Cannot read the hook module "b"[^]*End the name with ".ts"/);
    assert.match(stderr, /a.ts:3:9: error: A hook cannot import "lodash"/);
    assert.match(stderr, /a.ts:5:33: error: A hook cannot import a computed name/);
    assert.match(stderr, /katalog.yaml:\d+:\d+: error: "b.ts" exports neither/);
    assert.match(stderr, /Found 6 errors/);
    assert.ok(!existsSync(join(cwd, "ran")));
  });
});

describe("a hook's result", () => {
  it("may be nothing, and takes dates and both kinds of delay", () => {
    assert.deepEqual(checkResult(undefined), {});
    assert.deepEqual(checkResult({ requeueAfter: 250, values: undefined }), { requeueAfterMs: 250 });
    assert.deepEqual(checkResult({ requeueAfter: "1m30s", status: { at: new Date(0), none: undefined } }), {
      requeueAfterMs: 90_000,
      status: { at: "1970-01-01T00:00:00.000Z" },
    });
  });

  it("is refused by the name of what is wrong", () => {
    const loop = { values: {} };
    loop.values.again = loop;
    for (
      const [result, message] of [
        [[], /an object or nothing, not a list/],
        [{ resource: [] }, /"resource" is not one of .* Did you mean "resources"/],
        [{ resources: {} }, /resources must be a list, not an object/],
        [{ resources: [{}, false] }, /resources\[1\] must be an object, not false/],
        [{ resources: [undefined] }, /resources\[0\] is undefined/],
        [{ status: "ok" }, /status must be an object, not "ok"/],
        [{ status: { sizes: [1, NaN] } }, /status.sizes\[1\] is NaN/],
        [{ values: { seen: new Set() } }, /values.seen is an instance of Set/],
        [{ requeueAfter: "soon" }, /requeueAfter must be a duration .* not "soon"/],
        [{ requeueAfter: 0 }, /above zero, not 0/],
        [loop, /values contains itself/],
      ]
    ) assert.throws(() => checkResult(result), message);
  });
});
