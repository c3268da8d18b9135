import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import dockerfile from "dockerfile-utils";
import { VERSION } from "../../src/common/version.ts";
import { ROOT } from "../cli/ork.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const workflows = readdirSync(join(ROOT, ".github/workflows")).map((name) => `.github/workflows/${name}`);

describe("what a release is made with", () => {
  it("has a Dockerfile that passes the linter, and runs as no root on a pinned base", () => {
    const text = read("Dockerfile");
    assert.deepEqual(dockerfile.validate(text), []);
    assert.match(text, /^FROM \S+@sha256:[0-9a-f]{64}$[^]*^USER 65532:65532$/m);
  });

  it("has workflows that pass actionlint", () => {
    const { status, stdout, error } = spawnSync("actionlint", workflows, { cwd: ROOT, encoding: "utf8" });
    assert.equal(status, 0, error?.message ?? stdout);
  });

  it("names only tasks and tests that exist", () => {
    const text = ["Dockerfile", "package.json", ".ci/run", ...workflows].map(read).join("\n");
    const { tasks } = JSON.parse(read("deno.json"));
    assert.deepEqual(text.match(/(?<=task )[\w:]+/g).filter((task) => !tasks[task]), []);
    assert.deepEqual(text.match(/tests\/[\w/.]+/g).filter((path) => !existsSync(join(ROOT, path))), []);
  });

  it("has one version", () => {
    assert.equal(JSON.parse(read("package.json")).version, VERSION);
  });
});
