import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { parse } from "yaml";
import { runExtraChecks } from "../../src/check/extra-checks.ts";
import { kindFinder } from "../../src/compile/known-kinds.ts";
import { compileKatalog, readSamples } from "../../src/cli/inputs.ts";
import { readSubject } from "../../src/tools/generate/scaffold/from-crd.ts";
import { scaffold } from "../../src/tools/generate/scaffold/mod.ts";
import { writeNewFiles } from "../../src/tools/generate/scaffold/write.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { inFolder, ork } from "../cli/ork.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { unique } from "../support/operator.ts";

const cluster = await useCluster();

const OPEN = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

function object(properties, rest = {}) {
  return { type: "object", required: Object.keys(properties), properties, ...rest };
}

function version(name, root = object({ spec: object({ size: { type: "integer" } }) }), rest = {}) {
  return { name, served: true, storage: true, schema: { openAPIV3Schema: root }, ...rest };
}

function crd({ kind = "Widget", group = "example.com", ...spec } = {}) {
  const plural = `${kind.toLowerCase()}s`;
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions: [version("v1")], ...spec },
  };
}

function read(content, kind) {
  return inFolder({ "in.yaml": typeof content === "string" ? content : JSON.stringify(content) }, async (folder) => {
    const diagnostics = new Diagnostics();
    const subject = await readSubject(join(folder, "in.yaml"), kind, diagnostics);
    return { subject, said: diagnostics.all.map(({ message, hint }) => `${message}. ${hint}`).join("\n") };
  });
}

/** Checks each scaffold as `validate --strict` does, and runs all their tests in one process. */
function assertAllPass(scaffolds) {
  return inFolder({}, async (root) => {
    for (const [index, files] of scaffolds.entries()) {
      await writeNewFiles(join(root, `${index}`), files);
      const diagnostics = new Diagnostics();
      const compiled = await compileKatalog({ file: [join(root, `${index}/katalog.yaml`)] }, diagnostics);
      runExtraChecks(
        compiled,
        await readSamples(compiled.katalog, diagnostics),
        kindFinder(compiled.revisions),
        diagnostics,
      );
      assert.deepEqual(diagnostics.all.map(({ message }) => message), [], files.get("katalog.yaml"));
    }
    const { code, stdout, stderr } = await ork(["test", ...scaffolds.keys().map(String)], { cwd: root });
    assert.equal(code, 0, stdout + stderr);
  });
}

describe("a new Katalog", () => {
  it("gets valid names from any folder's name", async () => {
    const names = [
      ["web-app", "web-app", "WebApp"],
      ["myBlog_operator", "my-blog-operator", "MyBlog"],
      ["no", "no", "No"],
      ["null", "null", "Null"],
      ["010", "010", "App010"],
      ["Café: #1 {{ .x }} <%= y %>\n'\"", "cafe-1-x-y", "Cafe1XY"],
      ["日本語", "app", "App"],
      ["todo list", "todo-list", "TodoListApp"],
      ["deployment", "deployment", "Deployment"],
      ["a-".repeat(100), "a-".repeat(24).slice(0, -1), "A".repeat(24)],
    ];
    const scaffolds = names.map(([title]) => scaffold(title));
    for (const [index, [, name, kind]] of names.entries()) {
      const [katalog, cr] = ["katalog.yaml", "cr.yaml"].map((f) => parse(scaffolds[index].get(f), { version: "1.1" }));
      assert.deepEqual([katalog.metadata.name, katalog.spec.crds[0].apiTypes.kind, cr.kind], [name, kind, kind]);
    }
    await assertAllPass(scaffolds);
  });

  it("is written whole or not at all, and never over a file or through a link", () =>
    inFolder({ "cr.yaml": "mine" }, async (folder) => {
      symlinkSync(join(folder, "elsewhere"), join(folder, "README.md"));
      await assert.rejects(writeNewFiles(folder, scaffold("a")), /already has "cr.yaml", "README.md"/);
      await assert.rejects(writeNewFiles(join(folder, "cr.yaml"), scaffold("a")), /a file is in the way/);
      await assert.rejects(writeNewFiles(folder, new Map([["a", ""], ["no/b", ""]])), /Cannot write to/);
      assert.deepEqual(readdirSync(folder).sort(), ["README.md", "cr.yaml"]);
      assert.equal(readFileSync(join(folder, "cr.yaml"), "utf8"), "mine");
    }));

  it("is made by ork init, which says what to do next", () =>
    inFolder({}, async (cwd) => {
      const { code, stderr } = await ork(["init", "--", "-it's new"], { cwd });
      assert.equal(code, 0, stderr);
      assert.ok(stderr.includes("  cd './-it'\\''s new'\n  ork validate --strict\n"), stderr);
      const text = (name) => readFileSync(join(cwd, "-it's new", name), "utf8");
      const [, schemaFile] = /^# yaml-language-server: \$schema=(.+)/.exec(text("katalog.yaml"));
      assert.equal(text(schemaFile), (await ork(["generate", "schema"])).stdout);

      const refused = await ork(["init", "other", "--from-crd", "-"], { cwd, input: text("cr.yaml") });
      assert.match(refused.stderr, /There is no CustomResourceDefinition in "<stdin>"/);
      assert.deepEqual([refused.code, existsSync(join(cwd, "other"))], [1, false]);
    }));
});

describe("a Katalog from a CRD", () => {
  it("passes as it is, whatever the CRD's scope, versions and fields", async () => {
    const older = version("v1", undefined, { storage: false });
    const cases = [
      [crd(), "v1"],
      [crd({ scope: "Cluster", kind: "No" }), "v1"],
      [crd({ versions: [older, version("v1beta1", OPEN, { subresources: { status: {} } })] }), "v1beta1"],
      [crd({ versions: [version("v2", OPEN, { served: false }), older] }), "v1"],
      [crd({ versions: [version("v1", object({ data: { type: "string", enum: ["on: #{{ x }}"] } }))] }), "v1"],
    ];
    const scaffolds = [];
    for (const [definition, expected] of cases) {
      const { subject, said } = await read(definition);
      assert.deepEqual([subject.version, said], [expected, ""]);
      scaffolds.push(scaffold("widgets", subject));
    }
    await assertAllPass(scaffolds);
  });

  it("has a sample that the API server accepts, and a CRD without the traces of a cluster", async () => {
    const text = (rest) => ({ type: "string", ...rest });
    const patterns = ["^[A-Z]{3}-\\d{4}$", "^(\\d+(ms|s))+$", "^arn:(?:aws|cn):[^:]+/.+$", "^v[[:digit:]]\\.\\pL$"];
    const formats = ["date-time", "date", "duration", "byte", "uri", "email", "ipv4", "ipv6", "cidr", "mac", "uuid"];
    const spec = object({
      ...Object.fromEntries(patterns.map((pattern, index) => [`p${index}`, text({ pattern })])),
      ...Object.fromEntries(formats.map((format) => [format, text({ format })])),
      no: text({ enum: ["yes", "1.0"] }),
      long: text({ minLength: 12, pattern: "^[0-9]+$" }),
      short: text({ maxLength: 2 }),
      step: { type: "integer", minimum: 100, exclusiveMinimum: true, multipleOf: 25 },
      ratio: { type: "number", minimum: 0, maximum: 1, exclusiveMinimum: true, exclusiveMaximum: true },
      negative: { type: "integer", maximum: -5 },
      port: { "x-kubernetes-int-or-string": true },
      zones: { type: "array", minItems: 3, items: text(), "x-kubernetes-list-type": "set" },
      tags: { type: "object", minProperties: 1, additionalProperties: text() },
      source: object({ a: text(), b: text() }, { required: [], oneOf: [{ required: ["a"] }, { required: ["b"] }] }),
    });
    const definition = crd({ group: `${unique("init")}.example.com`, versions: [version("v1", object({ spec }))] });
    const { name } = definition.metadata;
    afterTest(() => cluster.kubectl(["delete", "crd", name, "--ignore-not-found", "--wait=false"]));
    await inFolder({ "crd.json": JSON.stringify(definition) }, async (folder) => {
      await cluster.kubectl(["apply", "-f", join(folder, "crd.json")]);
      await cluster.untilEstablished(name);
      const saved = await cluster.kubectl(["get", "crd", name, "-o", "yaml", "--show-managed-fields"]);
      const { subject, said } = await read(saved.stdout);
      assert.equal(said, "");
      const files = scaffold("widgets", subject);
      const copy = parse(files.get("crd.yaml"));
      assert.deepEqual([copy.metadata, copy.status], [{ name }, undefined]);
      await writeNewFiles(folder, files);
      await cluster.untilPublished(`${definition.spec.group}/v1`);
      await cluster.kubectl(["create", "--dry-run=server", "-f", join(folder, "cr.yaml")]);
    });
  });

  it("keeps the text of a clean file, and takes one CRD from several", async () => {
    const text = `# Mine\n${JSON.stringify(crd())}\n`;
    assert.equal((await read(text)).subject.crdText, text);
    const list = { apiVersion: "v1", kind: "List", items: [crd(), crd({ kind: "Gadget" })] };
    assert.deepEqual(parse((await read(list, "Gadget")).subject.crdText), list.items[1]);
    assert.match((await read(list)).said, /There are 2 CRDs.*--kind one of: Widget .*, Gadget/);
    assert.match((await read(list, "Gizmo")).said, /no CRD of the kind "Gizmo"/);
  });

  it("says what is wrong with a CRD, and when the sample may be refused", async () => {
    const withSpec = (spec) => crd({ versions: [version("v1", object({ spec }))] });
    for (
      const [definition, message] of [
        [{ ...crd(), apiVersion: "apiextensions.k8s.io/v1beta1" }, /does not serve CRDs as/],
        [crd({ scope: "namespaced" }), /needs "scope: Namespaced"/],
        [crd({ names: { plural: "widgets" } }), /has no "spec.names.kind"/],
        [crd({ kind: "A: b" }), /"spec.names.kind" must be the name of a kind/],
        [crd({ versions: [version("v1", OPEN, { served: false })] }), /serves no version/],
        [crd({ versions: [version("v1"), version("v2")] }), /exactly one version/],
        [withSpec(object({ a: { type: "string", pattern: "^a{3}$", maxLength: 2 } })), /does not fit.*spec\.a/],
        [withSpec({ ...OPEN, "x-kubernetes-validations": [{ rule: "false" }] }), /CEL rules/],
      ]
    ) assert.match((await read(definition)).said, message);
  });
});
