import assert from "node:assert/strict";
import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { loadModules, readHookModules } from "../../src/hooks/modules.ts";
import { ThreadRunner } from "../../src/hooks/thread-runner.ts";
import { Diagnostics, formatDiagnostic } from "../../src/katalog/diagnostics.ts";
import { load } from "../../src/load/load.ts";
import { pack, revisionIdOf, unpack } from "../../src/rollout/revision-format.ts";
import { filesOf, KATALOG_FILE } from "../../src/tools/generate/bundle/files.ts";
import { ROOT } from "../cli/ork.ts";
import { afterTest } from "../support/cleanup.ts";
import { katalogOf } from "../support/operator.ts";
import { folderOf, useRunner } from "./support.ts";

const json = JSON.stringify;
const PROJECT = {
  "katalog.yaml": katalogOf(
    "name: app\napiTypes: { group: a.io, version: v1, kind: App }\noperatorBox: { hooks: { module: ./hooks.ts } }",
  ),
  "hooks.ts": `import old, { nested } from "old";
    import { form, own } from "@scope/dual";
    import part from "@scope/dual/parts/a";
    import version from "common";
    export const reconcile = async () =>
      ({ values: { ...old(), nested, form, own, part, version, late: (await import("common")).default } });`,
  "node_modules/old/package.json": json({ main: "lib" }),
  "node_modules/old/lib/index.js": `"use strict";
    let optional;
    try { optional = require("absent"); } catch (error) { optional = error.code; }
    const isStrict = (function () { return !this; })();
    module.exports = () =>
      ({ optional, isStrict, data: require("./data").n, required: require("@scope/dual").form, eol: require("os").EOL });
    module.exports.nested = require("common");`,
  "node_modules/old/lib/data.json": '{"n": 3}',
  "node_modules/old/node_modules/common/index.js": "module.exports = 1;",
  "node_modules/common/index.js": "module.exports = 2;",
  "node_modules/@scope/dual/package.json": json({
    type: "module",
    exports: { ".": { browser: "./no.js", import: "./index.js", require: "./index.cjs" }, "./parts/*": "./src/*.js" },
    imports: { "#own": { node: "./src/own.js", default: "./no.js" } },
  }),
  "node_modules/@scope/dual/index.js": 'export const form = "module"; export { own } from "#own";',
  "node_modules/@scope/dual/index.cjs": 'exports.form = "script";',
  "node_modules/@scope/dual/src/own.js": "export const own = true;",
  "node_modules/@scope/dual/src/a.js": 'export default "a";',
};
const VALUES = {
  ...{ optional: "MODULE_NOT_FOUND", isStrict: true, data: 3, required: "script", eol: "\n" },
  ...{ nested: 1, form: "module", own: true, part: "a", version: 2, late: 2 },
};

async function valuesFrom(modules) {
  const options = { timeoutMs: 30_000, memoryMb: 128, args: {}, clock: systemClock, log: silentLogger };
  const runner = new ThreadRunner({ ...options, modules });
  afterTest(() => runner.close());
  const cr = { apiVersion: "a.io/v1", kind: "App", metadata: { name: "a" } };
  return (await runner.reconcile(cr, [], new AbortController().signal)).values;
}

async function definitionIn(folder) {
  const diagnostics = new Diagnostics();
  const { katalog, revisions: [revision] } = await load([join(folder, KATALOG_FILE)], {}, diagnostics);
  assert.deepEqual(diagnostics.errors, []);
  return { katalog, revision, modules: await loadModules(revision.entry.hooks.module) };
}

describe("a hook's npm packages", () => {
  it("are found as Node finds them, in both formats", async () => {
    const { run } = await useRunner(PROJECT);
    assert.deepEqual((await run({})).values, VALUES);
  });

  it("may be real ones, behind links", async () => {
    const folder = folderOf({
      "hooks.ts": `import semver from "semver";
        import { parse } from "yaml";
        export const reconcile = () => ({ values: { next: semver.inc(parse("v: 1.2.3").v, "minor") } });`,
    });
    symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
    assert.deepEqual(await valuesFrom(await loadModules(join(folder, "hooks.ts"))), { next: "1.3.0" });
  });

  it("are held to the hook's limits, and an error names the hook's own line", async () => {
    const files = {
      "hooks.ts": 'import work from "spinner";\nexport const reconcile = ({ cr }) => work(cr.spec);',
      "node_modules/spinner/index.js": 'module.exports = ({ spin }) => { while (spin); throw new Error("No"); };',
    };
    await assert.rejects((await useRunner(files)).run({}), { message: "The reconcile hook failed: No (hooks.ts:2)" });
    await assert.rejects((await useRunner(files, { timeoutMs: 200 })).run({ spin: true }), /hooks\.timeout \(200ms\)/);
  });

  it("are refused on loading, with the position, if they can't be had", async () => {
    const names = ["absent", "@scope/dual/index.cjs", "old/nothing", "native", "npm:old", "broken"];
    const folder = folderOf({
      ...PROJECT,
      "hooks.ts": `${names.map((name) => `import "${name}";\n`).join("")}export function reconcile() {}`,
      "node_modules/native/package.json": json({ main: "addon.node" }),
      "node_modules/native/addon.node": "",
      "node_modules/broken/package.json": "{",
    });
    const diagnostics = new Diagnostics();
    await readHookModules(join(folder, "hooks.ts"), undefined, diagnostics);
    const reasons = [
      'the package "absent" is not installed',
      "the package doesn't offer it",
      "the package has no such file",
      "it is not JavaScript or JSON",
      "it is neither a relative path nor the name of a package",
      '".*package.json" can\'t be read',
    ];
    assert.equal(diagnostics.errors.length, names.length);
    for (const [index, error] of diagnostics.errors.entries()) {
      const pattern = `hooks.ts:${index + 1}:9: error: A hook cannot import "${names[index]}": ${reasons[index]}`;
      assert.match(formatDiagnostic(error), new RegExp(pattern));
    }
  });

  it("are part of the revision, which runs when they have gone from the disk", async () => {
    const folder = folderOf(PROJECT);
    const first = await definitionIn(folder);
    const bytes = pack(first, "v1", []);
    writeFileSync(join(folder, "node_modules/common/index.js"), "module.exports = 3;");
    const second = await definitionIn(folder);
    assert.notEqual(revisionIdOf(second.revision, second.modules), revisionIdOf(first.revision, first.modules));

    rmSync(join(folder, "node_modules"), { recursive: true });
    const { modules } = await unpack(bytes, { present: second.revision.entry, version: "v1", others: [] });
    assert.deepEqual(await valuesFrom(modules), VALUES);
  });

  it("travel in a bundle, as the same revision", async () => {
    const source = await definitionIn(folderOf(PROJECT));
    const files = await filesOf(source.katalog);
    const bundled = await definitionIn(folderOf(Object.fromEntries(files)));
    assert.equal(revisionIdOf(bundled.revision, bundled.modules), revisionIdOf(source.revision, source.modules));
    assert.deepEqual(await valuesFrom(bundled.modules), VALUES);
    assert.deepEqual(await filesOf(bundled.katalog), files);
  });

  it("are not taken from the importer's machine for remote content", async () => {
    const folder = folderOf({ ...PROJECT, "remote/hooks.ts": 'import "common"; export function reconcile() {}' });
    const root = join(folder, "remote");
    const source = { name: "k", text: PROJECT["katalog.yaml"], directory: root, remote: { root, trusted: true } };
    const diagnostics = new Diagnostics();
    await load([source], {}, diagnostics);
    assert.deepEqual(diagnostics.errors.map(({ message }) => message), [
      'A hook cannot import "common": remote content may use only the packages that came with it',
    ]);
  });
});
