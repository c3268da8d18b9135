import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import process from "node:process";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { Diagnostics, formatDiagnostic } from "../../src/katalog/diagnostics.ts";
import { loadKatalog } from "../support/loading.ts";
import { nodeAt, textAt, toJson } from "../../src/katalog/source.ts";
import { assertLines, HEADER, inFolder, linesOf, parse, parseClean, withEntries, withEntry } from "./support.ts";

function load(files, names = Object.keys(files)) {
  return inFolder(files, async (folder) => {
    const diagnostics = new Diagnostics();
    const katalog = await loadKatalog(names.map((name) => join(folder, name)), diagnostics);
    return { katalog, lines: linesOf(diagnostics) };
  });
}

describe("reading a Katalog file", () => {
  const text = withEntry("description: |", "  café", "  two", "workers: 7");
  const utf16 = Buffer.from(`\uFEFF${text}`, "utf16le");
  const entry = { name: "web", apiTypes: { kind: "Website" }, description: "café\ntwo\n", workers: 7 };
  const json = {
    apiVersion: "orkestra.orkspace.io/v1",
    kind: "Katalog",
    metadata: { name: "t" },
    spec: { crds: [entry] },
  };
  const forms = {
    "a BOM": `\uFEFF${text}`,
    "CRLF": text.replaceAll("\n", "\r\n"),
    "lone CR": text.replaceAll("\n", "\r"),
    "UTF-16LE": utf16,
    "UTF-16BE": Buffer.from(utf16).swap16(),
    "UTF-16 without a BOM": utf16.subarray(2),
    "empty documents": `---\n# nothing\n---\n${text}---\n`,
    "a YAML directive": `%YAML 1.1\n---\n${text}...\n`,
    "JSON indented with tabs": JSON.stringify(json, undefined, "\t"),
  };
  for (const [form, content] of Object.entries(forms)) {
    it(`reads ${form}`, async () => {
      const { katalog, lines } = await load({ "k.yaml": content });
      assert.deepEqual(lines, []);
      assert.deepEqual(toJson(katalog.entries[0].node), entry);
    });
  }

  it("names the place of a byte that is not UTF-8", async () => {
    assertLines((await load({ k: Buffer.from(text, "latin1") })).lines, /k:9:12 error: .* not valid UTF-8/);
  });

  it("joins files and documents, and reads a repeated file once", async () => {
    const a = `${withEntries("name: a, apiTypes: {kind: A}, dependsOn: c")}---\n${
      withEntries("name: b, apiTypes: {kind: B}")
    }`;
    const { katalog, lines } = await load({ a, c: withEntries("name: c, apiTypes: {kind: C}") }, ["a", "c", "a"]);
    assert.deepEqual(lines, []);
    assert.deepEqual(katalog.entries.map(({ name }) => name), ["c", "a", "b"]);
  });

  it("says why a file gives no Katalog", async () => {
    const { lines } = await load({ empty: "# hi\n", "dir/cr": "kind: Website\n" }, ["none", "dir", "empty", "dir/cr"]);
    assertLines(lines, /no such file/, /is a folder/, /no Katalog .* it is empty/, /cr:1:1 error: .* kind "Website"/);
  });

  it("falls back to the default files, and reads standard input", async () => {
    const script = `
      import { loadKatalog } from "${new URL("../support/loading.ts", import.meta.url)}";
      import { Diagnostics } from "${new URL("../../src/katalog/diagnostics.ts", import.meta.url)}";
      for (const files of [[], ["-"]]) console.log((await loadKatalog(files, new Diagnostics())).entries[0].name);`;
    const files = { "komposer.yaml": withEntries("name: fallback, apiTypes: {kind: A}"), "main.mjs": script };
    const deno = ["run", "-A", "--config", join(import.meta.dirname, "../../deno.json")];
    const { stdout, stderr } = await inFolder(
      files,
      (cwd) => spawnSync(process.execPath, [...process.versions.deno ? deno : [], "main.mjs"], { cwd, input: text }),
    );
    assert.equal(`${stdout}`, "fallback\nweb\n", `${stderr}`);
  });

  it("skips other kinds with a note, and refuses a misspelt Katalog", async () => {
    const other = await parse(`${text}---\napiVersion: v1\nkind: ConfigMap\n`);
    assertLines(other.lines, /k:13:1 note: Skipped .*"ConfigMap"/);
    assert.equal(other.failed, false);
    assertLines((await parse(text.replace("Katalog", "Catalog"))).lines, /k:2:7 error: .*Did you mean "Katalog"/);
  });

  it("accepts a bare document and entries keyed by name", async () => {
    const { entry, lines } = await parse(
      "kind: Katalog\nspec:\n  crds:\n    x-a: 1\n    web: { apiTypes: { kind: W } }",
    );
    assertLines(lines, /k:1:1 note: This document has no "apiVersion"/);
    assert.equal(entry.name, "web");
  });
});

describe("YAML in a Katalog", () => {
  it("types values as kubectl does, but keeps keys and text", async () => {
    const vars = 'vars: { on: yes, 010: 0755, big: 9007199254740993, q: "no", s: !!str 1, __proto__: ~ }';
    const { entry } = await parseClean(withEntry("description: 1.10", `operatorBox: { ${vars} }`));
    assert.equal(entry.description, "1.10");
    const node = nodeAt(entry.node, "operatorBox", "vars");
    assert.deepEqual(toJson(node), {
      on: true,
      "010": 493,
      big: 9007199254740993n,
      q: "no",
      s: "1",
      ["__proto__"]: null,
    });
    assert.equal(textAt(node, "010"), "0755");
  });

  it("expands anchors and merge keys, the first map winning", async () => {
    const anchors = "anchors:\n  a: &a { workers: 5 }\nx-b: &b { workers: 6, resync: 1s, namespace: b }\n";
    const { entry } = await parseClean(anchors + withEntry("<<: [*a, *b]", "namespace: own"));
    assert.deepEqual([entry.workers, entry.resyncMs, entry.namespace], [5, 1000, "own"]);
  });

  it("warns when a merge overrides a key above it", async () => {
    const { entry, lines } = await parse(withEntry("workers: 2", "<<: { workers: 5 }"));
    assertLines(lines, /k:8:7 warning: Key "workers" is overridden/);
    assert.equal(entry.workers, 5);
  });

  const faults = [
    [["workers: 1", "workers: 2"], /k:9:7 error: Duplicate key "workers", first set on line 8/],
    [["queue:", "\tmaxDepth: 1"], /k:9:7 error: This line is indented with a tab/],
    [["description: *none"], /k:8:20 error: There is no anchor/],
    [["description: &a [*a]"], /must be text/, /There is no anchor/],
    [["labelSelector: !legacy"], /Unknown YAML tag "!legacy" \| Put quotes/],
    [['description: "\\d"'], /Double the backslash/],
    [['description: "{{ default "a" .b }}"'], /goes in single quotes/],
    [["description: a: b"], /k:8:20 error: Invalid YAML/],
    [["workers:\u00A03", "resync: 1s"], /k:8:7 .* only looks like a space/],
    [["queue:", "  maxDepth:\u00A03"], /k:9:9 .* only looks like a space/],
    [["description: .inf"], /no number ".inf"/],
    [["description: \x1b[2J"], /k:8:20 error: .* control characters/],
  ];
  for (const [lines, ...patterns] of faults) {
    it(`refuses ${JSON.stringify(lines.join(" "))}`, async () => {
      assertLines((await parse(withEntry(...lines))).lines, ...patterns);
    });
  }

  for (const value of ["{{ .a }}", "{{ .a }}-svc", "{{ .a }}:{{ .b }}", '{{ .a | default "x" }}', "[{{ .a }}, b]"]) {
    it(`asks for quotes around ${value} and reads on`, async () => {
      const { lines } = await parse(withEntry("operatorBox:", "  vars:", `    a: ${value}`, "    b: 1", "wrokers: 1"));
      assertLines(lines, /k:10:1[45] error: A template needs quotes/, /k:12:7 error: Unknown key "wrokers"/);
    });
  }

  const bomb = Array.from({ length: 30 }, (_, i) => `x-${i + 1}: &a${i + 1} [*a${i}, *a${i}, *a${i}]\n`).join("");
  const tower = Array.from({ length: 101 }, (_, i) => `x-${i + 1}: &a${i + 1} [*a${i}]\n`).join("");
  const limits = {
    "an alias bomb": [`x-0: &a0 1\n${bomb}`, /200,000 nodes/],
    "a long text repeated by aliases": [`x-0: &a0 ${"a".repeat(1e6)}\n${bomb}`, /8 MiB after aliases/],
    "too many blank lines": ["\n".repeat(400_001), /400,000 lines/],
    "too many items": [`[${"1,".repeat(200_001)}]`, /200,000 nodes/],
    "100,000 brackets": ["[".repeat(100_000), /100 levels/],
    "100,000 dashes": ["- ".repeat(100_000), /100 levels/],
    "101 levels": [`x-a: ${"[".repeat(100)}${"]".repeat(100)}`, /100 levels/],
    "depth made of aliases": [`x-0: &a0 1\n${tower}`, /100 levels/],
    "a large file": ["#".repeat(8 * 1024 * 1024 + 1), /8 MiB/],
  };
  for (const [name, [content, pattern]] of Object.entries(limits)) {
    it(`refuses ${name} by the limit's name`, async () => assertLines((await load({ k: content })).lines, pattern));
  }

  it("points at a Markdown fence", async () => {
    assertLines((await parse(`\`\`\`yaml\n# Mine\n${withEntry()}\`\`\`\n`)).lines, /k:1:1 .*Markdown fence/);
  });

  it("accepts 100 levels", async () => {
    await parseClean(`${withEntry()}x-a: ${"[".repeat(99)}1${"]".repeat(99)}`);
  });

  it("never throws on a damaged Katalog", async () => {
    const text = withEntry(
      "dependsOn: { a: { condition: healthy } }",
      "queue: { backoff: { initial: 1s, max: 1m }, rateLimit: { qps: 1 } }",
      "allowedNamespaces: [a]",
      "operatorBox:",
      "  onCreate:",
      "    pods:",
      "      - when: [{ field: a, gt: 1 }]",
    );
    const piece = fc.constantFrom(..."{}[]:,-&*!|>'\"#\n\t 0", "{{", "~", "<<: ", "\n---\n", "__proto__", "1e99", "");
    const edits = fc.array(fc.tuple(fc.nat(text.length - HEADER.length), fc.nat(6), piece), { maxLength: 3 });
    const property = fc.asyncProperty(edits, async (changes) => {
      let damaged = text;
      for (const [at, cut, insert] of changes) {
        damaged = damaged.slice(0, HEADER.length + at) + insert + damaged.slice(HEADER.length + at + cut);
      }
      const diagnostics = new Diagnostics();
      const { entries } = await loadKatalog([{ name: "k", text: damaged, directory: "/" }], diagnostics);
      assert.ok(entries.length > 0 || diagnostics.all.length > 0);
      for (const diagnostic of diagnostics.all) assert.match(formatDiagnostic(diagnostic), /^k:\d+:\d+: /);
    });
    await fc.assert(property, { seed: 1, numRuns: 1500 });
  });
});
