import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { describe, it } from "node:test";
import { SaxesParser } from "saxes";
import { findTestFiles } from "../../src/tools/test/discover.ts";
import { ork, ROOT } from "../cli/ork.ts";
import { noteCase, withKatalog, write } from "./support.ts";

describe("ork test", () => {
  it("passes on the examples, each of which has cases", async () => {
    const { code, stdout, stderr } = await ork(["test", "katalogs", "-o", "json"]);
    assert.equal(code, 0, stdout + stderr);
    const tested = JSON.parse(stdout).files.filter(({ cases }) => cases.length > 0);
    const folders = readdirSync(join(ROOT, "katalogs"), { withFileTypes: true }).filter((entry) => entry.isDirectory());
    assert.deepEqual(
      new Set(tested.map(({ path }) => basename(dirname(path)))),
      new Set(folders.map(({ name }) => name)),
    );
  });

  it("doesn't overwrite a test file that is given to --junit", () =>
    withKatalog(async (folder) => {
      const text = `cases:\n${noteCase("{ denied: false }")}`;
      write(folder, "a.test.yaml", text);
      const { code, stderr } = await ork(["test", "--junit", "a.test.yaml"], { cwd: folder });
      assert.match(stderr, /--junit would overwrite "a\.test\.yaml"/);
      assert.deepEqual([code, readFileSync(join(folder, "a.test.yaml"), "utf8")], [1, text]);
    }));

  it("carries on past failures, and reports them as text and as well-formed XML", () =>
    withKatalog(async (folder) => {
      const name = String.raw`"<a & \"b\"> ]]> \e[31m \0 \uFFFF \n é"`;
      const failing = noteCase(`{ status: { text: ${name} } }`, "{}", name);
      write(folder, "a.test.yaml", "cases: 3");
      write(folder, "b.test.yaml", `cases:\n${failing}${noteCase("{ denied: false }")}`);
      const { code, stdout, stderr } = await ork(["test", "--junit", "out/junit.xml"], { cwd: folder });
      assert.equal(code, 1);
      assert.equal(stderr, "error: 1 of 2 cases failed, and 1 file could not run\n");
      assert.match(stdout, /b\.test\.yaml:4:\d+: error: The status differs at text[^]*\+ text: hi\n[^]*ok {3}a note/);
      assert.doesNotMatch(stdout, /[\x00\x1b]/);

      const tags = [];
      const parser = new SaxesParser();
      parser.on("opentag", (tag) => tags.push(tag));
      parser.write(readFileSync(join(folder, "out/junit.xml"), "utf8")).close();
      const names = tags.map(({ name }) => name).join(" ");
      assert.equal(names, "testsuites testsuite testcase error testsuite testcase failure testcase");
      assert.deepEqual({ ...tags[0].attributes }, { tests: "3", failures: "1", errors: "1" });
      assert.equal(tags[5].attributes.name, '<a & "b"> ]]> \\u001b[31m \\u0000 \\uffff \n é');
    }));

  it("finds each file once, outside node_modules and dot folders, and fails on finding none", () =>
    withKatalog(async (folder) => {
      for (const name of ["node_modules/a", ".git/a"]) write(folder, `${name}.test.yaml`, "");
      await assert.rejects(findTestFiles([folder]), /There is no \*\.test\.yaml file in/);
      await assert.rejects(findTestFiles([join(folder, "gone")]), /no such file or folder/);
      write(folder, "deep/down/a.test.yaml", "");
      assert.deepEqual(await findTestFiles([folder, join(folder, "deep")]), [join(folder, "deep/down/a.test.yaml")]);
    }));
});

describe("ork render", () => {
  it("renders every version with the entry that writes", async () => {
    const cwd = join(ROOT, "katalogs/versioned-website");
    const { stdout } = await ork(["render", "--cr", "cr.yaml", "-o", "json"], { cwd });
    const deployments = JSON.parse(stdout).items.filter(({ kind }) => kind === "Deployment");
    assert.deepEqual(deployments.map(({ spec }) => spec.template.spec.containers[0].env[0].value), ["false", "true"]);
  });

  it("notes a child that needs the hook's values", async () => {
    const { code, stdout, stderr } = await ork(["render", "--cr", "cr.yaml"], { cwd: join(ROOT, "katalogs/backup") });
    assert.deepEqual({ code, stdout }, { code: 0, stdout: "" });
    assert.match(stderr, /^note: Backup "orders": archive needs values from the hook/m);
  });
});
