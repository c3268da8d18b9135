import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { load } from "../../src/load/load.ts";
import { Diagnostics, locate } from "../../src/katalog/diagnostics.ts";
import { toJson } from "../../src/katalog/source.ts";
import { inFolder, ork } from "../cli/ork.ts";

const HEAD = "apiVersion: orkestra.orkspace.io/v1\nmetadata: { name: n }\n";
const katalog = (...entries) =>
  `${HEAD}kind: Katalog\nspec:\n  crds:\n${entries.map((entry) => `    - ${entry}\n`).join("")}`;
const komposer = (files, crds) =>
  `${HEAD}kind: Komposer\nimports: { files: ${JSON.stringify(files)} }\n${crds ? `spec:\n  crds: ${crds}\n` : ""}`;
const entry = (name, rest = "") =>
  `{ name: ${name}, apiTypes: { group: a.io, version: v1, kind: ${name.toUpperCase()} }, ${rest} }`;

/** Composes `main.yaml`, and gives the entries by name and the errors with their positions. */
function composed(files, env = {}) {
  return inFolder(files, async (folder) => {
    const diagnostics = new Diagnostics();
    const { katalog } = await load([join(folder, "main.yaml")], { env }, diagnostics);
    const errors = diagnostics.all.filter(({ severity }) => severity === "error")
      .map(({ origin, message, hint }) =>
        `${locate(origin)}: ${message}${hint ? ` (${hint})` : ""}`.replaceAll(`${folder}/`, "")
      );
    return {
      entries: Object.fromEntries(katalog.entries.map(({ name, node }) => [name, toJson(node)])),
      errors,
      katalog,
    };
  });
}

describe("a Komposer's own entries", () => {
  const BASE = katalog(
    entry(
      "a",
      `workers: 2, labelSelector: x=y, restrictedNamespaces: [p, q], operatorBox: { onCreate: {
    configMaps: [{ id: one, data: { k: v, gone: v } }, { id: two, name: two }], secrets: [{ name: s }], serviceAccounts: [{}] } }`
        .replace("\n", ""),
    ),
  );

  it("merge maps by key and children by id, remove with null, and replace other lists", async () => {
    const { entries: { a }, errors } = await composed({
      "base.yaml": BASE,
      "main.yaml": komposer(
        ["base.yaml"],
        `[{ name: a, workers: 8, labelSelector: null, restrictedNamespaces: [r], operatorBox: { onCreate: { configMaps: [{ id: one, data: { gone: null, new: v } }, { id: three, name: three }], secrets: [$replace, { name: t }], serviceAccounts: [] } } }]`,
      ),
    });
    assert.deepEqual(errors, []);
    assert.deepEqual([a.workers, a.labelSelector, a.restrictedNamespaces], [8, undefined, ["r"]]);
    assert.deepEqual(a.operatorBox.onCreate, {
      configMaps: [{ id: "one", data: { k: "v", new: "v" } }, { id: "two", name: "two" }, {
        id: "three",
        name: "three",
      }],
      secrets: [{ name: "t" }],
      serviceAccounts: [],
    });
  });

  it("switch an import off, and merge with it whichever spelling each uses", async () => {
    const { entries } = await composed({
      "base.yaml": katalog(entry("a", "reconciler: { reconcile: { workers: 2, resync: 1m } }"), entry("b"), entry("c")),
      "main.yaml": komposer(["base.yaml"], "{ a: { workers: 5 }, b: { enabled: false }, c: null }").replace(
        "imports",
        "sources",
      ),
    });
    assert.deepEqual([Object.keys(entries), entries.a.workers, entries.a.resync], [["a"], 5, "1m"]);
  });

  it("are refused if they override nothing", async () => {
    const { errors } = await composed({
      "base.yaml": katalog(entry("website")),
      "main.yaml": komposer(["base.yaml"], "[{ name: websit, enabled: false }]"),
    });
    assert.deepEqual(errors, ['main.yaml:6:18: No import has an entry "websit" to override (Did you mean "website"?)']);
  });
});

describe("an override", () => {
  const BASE = `${HEAD}kind: Katalog
spec:
  crds:
    - name: a
      apiTypes: { group: a.io, version: v1, kind: A }
      mutation: { rules: [{ field: spec.on, default: true }, { field: spec.size, default: 1 }] }
      operatorBox:
        vars: { zones: [x, y], all: "{{ .vars.zones }}", args: [p] }
        onReconcile:
          configMaps: [{ name: one }, { name: two }, { id: zoned, name: "{{ .item }}", forEach: { field: vars.all } }]
          secrets: [{ id: copy, toNamespaces: [m, k], anyOf: ["{{ .spec.on }}", "{{ .spec.too }}"] }]
          custom: [{ id: thing, apiVersion: a.io/v1, kind: B, metadata: { name: b }, enabled: true }]
        onDelete: { jobs: [{ image: backup }] }
`;
  const overriding = (text) =>
    composed({ "base.yaml": BASE, "main.yaml": komposer(["base.yaml"], `[{ name: a, ${text} }]`) });
  const inBlock = (text) => `operatorBox: { onReconcile: { ${text} } }`;
  const DECIDES = /^main\.yaml:6:\d+: This list decides which children exist.*base\.yaml.*\$replace/;

  for (
    const [mistake, text, message] of [
      [
        "adds a child without an id",
        inBlock("configMaps: [{ name: new }]"),
        /^main\.yaml:6:64: .* would drop .*"one" at base\.yaml:12:24, "two" at .*give it an "id".*enabled: false.*\$replace/,
      ],
      ["repeats only some children", inBlock("configMaps: [{ name: one, data: { k: v } }]"), /without: "two" at/],
      ["adds an onDelete Job", "operatorBox: { onDelete: { jobs: [{ name: j, image: i }] } }", /default name at base/],
      ["leaves a list blank", inBlock("configMaps: "), /Key "configMaps" has no value.*"configMaps: null"/],
      ["leaves a block blank", "operatorBox: { onReconcile: }", /Key "onReconcile" has no value/],
      ["shortens toNamespaces", inBlock("secrets: [{ id: copy, toNamespaces: [o] }]"), DECIDES],
      ["shortens anyOf", inBlock('secrets: [{ id: copy, anyOf: "{{ .spec.too }}" }]'), DECIDES],
      ["shortens a variable that a loop reads", "operatorBox: { vars: { zones: [x, z] } }", DECIDES],
      ["drops a default that a condition reads", "mutation: { rules: [{ field: spec.new, default: 1 }] }", DECIDES],
      ["removes a misspelt child", inBlock("secrets: [{ id: cpoy, enabled: false }]"), /no imported child.*"copy"/],
      ["has a child in the wrong list", inBlock("serviceAccounts: [{ id: copy }]"), /The id "copy" is also used/],
    ]
  ) {
    it(`is refused if it ${mistake}`, async () => {
      const { errors } = await overriding(text);
      assert.equal(errors.length, 1, errors.join("\n"));
      assert.match(errors[0], message);
    });
  }

  for (
    const [deed, text, names] of [
      ["adds a child with an id", "[{ id: new, name: new }]", ["one", "two", "{{ .item }}", "new"]],
      ["repeats each child that has no id", "[{ name: two }, { name: one }, { name: new }]", [
        "one",
        "two",
        "{{ .item }}",
        "new",
      ]],
      ["removes children by name and id", "[{ name: one, enabled: false }, { id: zoned, enabled: false }]", ["two"]],
      ["swaps one child", "[{ id: zoned, enabled: false }, { id: zoned, name: z }]", ["one", "two", "z"]],
      ["replaces the list", "[$replace, { name: new }]", ["new"]],
      ["removes the list", "null", undefined],
    ]
  ) {
    it(deed, async () => {
      const { entries: { a }, errors } = await overriding(inBlock(`configMaps: ${text}`));
      assert.deepEqual([errors, a.operatorBox.onReconcile.configMaps?.map(({ name }) => name)], [[], names]);
    });
  }

  it("extends or replaces a deciding list on purpose, and replaces any other as it is", async () => {
    const { entries: { a: { operatorBox, mutation } }, errors } = await overriding(
      "mutation: { rules: [{ field: spec.on, default: false }] }, operatorBox: { vars: { zones: [$replace, z], args: [q] }, " +
        "onReconcile: { secrets: [{ id: copy, toNamespaces: [m, k, o] }], custom: [{ id: thing, enabled: false }] } }",
    );
    const { vars, onReconcile: { secrets, custom } } = operatorBox;
    assert.deepEqual(errors, []);
    assert.deepEqual([vars.zones, vars.args, secrets[0].toNamespaces], [["z"], ["q"], ["m", "k", "o"]]);
    assert.deepEqual([mutation.rules.length, custom[0].enabled], [1, false]);
  });

  it("of two imports that clash has to repeat or remove the children of both", async () => {
    const files = {
      "one.yaml": katalog(entry("a", inBlock("configMaps: [{ name: one }]"))),
      "two.yaml": katalog(entry("a", inBlock("secrets: [{ id: two }]"))),
    };
    const replacing = (text) =>
      composed({ ...files, "main.yaml": komposer(["one.yaml", "two.yaml"], `[${entry("a", inBlock(text))}]`) });
    const { errors } = await replacing("configMaps: [{ name: one }]");
    assert.match(errors.join("\n"), /^main\.yaml:6:10: .* would drop children of theirs: "two" at two\.yaml/);
    const removed = await replacing("configMaps: [{ name: one }], secrets: [{ id: two, enabled: false }]");
    assert.deepEqual(removed.errors, []);
    assert.deepEqual(removed.entries.a.operatorBox.onReconcile, { configMaps: [{ name: "one" }], secrets: [] });
  });

  it("can't come from a second --file", () =>
    inFolder({ "base.yaml": BASE, "more.yaml": katalog(entry("a")) }, async (cwd) => {
      const { code, stderr } = await ork(["compose", "-f", "base.yaml", "-f", "more.yaml"], { cwd });
      assert.match(stderr, /There is already an entry named "a"/);
      assert.equal(code, 1);
    }));

  for (
    const [cause, text, message] of [
      ["a misplaced ---", BASE.replace("        onDelete", "---\n$&"), /followed by a document without "kind"/],
      [
        "a merge key below it",
        `${BASE}        <<: { onDelete: { timeout: 1m } }\n`,
        /Key "onDelete" is overridden by the "<<"/,
      ],
    ]
  ) {
    it(`never meets an import that has lost a block to ${cause}`, async () => {
      const { errors } = await composed({ "base.yaml": text, "main.yaml": komposer(["b*.yaml"]) });
      assert.match(errors.join("\n"), message);
    });
  }
});

describe("imports", () => {
  it("take paths, globs, folders and variables, and count an entry reached twice once", async () => {
    const { entries, errors } = await composed({
      "a.yaml": katalog(entry("a")),
      "cr.yaml": "apiVersion: a.io/v1\nkind: A\nmetadata: { name: x }",
      "b.yml": katalog(entry("b")),
      "c.txt": komposer(["a.yaml"], `[${entry("c")}]`),
      "main.yaml": komposer(["./a.yaml", "*.yaml", ".", "$EXTRA"]),
    }, { EXTRA: "c.txt" });
    assert.deepEqual([Object.keys(entries), errors], [["a", "b", "c"], []]);
  });

  it("keep an imported Katalog's finalizers to its own entries", async () => {
    const { katalog: { entries } } = await composed({
      "a.yaml": `${katalog(entry("a"))}  finalizers: [a.io/x]\n`,
      "main.yaml": komposer(["a.yaml"], `[${entry("b")}]`),
    });
    assert.deepEqual(entries.map(({ finalizers }) => finalizers), [["a.io/x"], []]);
  });

  it("that clash are one error naming both, unless a complete entry replaces them", async () => {
    const files = { "one.yaml": katalog(entry("a", "workers: 1")), "two.yaml": katalog(entry("a", "workers: 2")) };
    const { errors } = await composed({
      ...files,
      "main.yaml": komposer(["one.yaml", "two.yaml"], "[{ name: a, workers: 3 }]"),
    });
    assert.equal(errors.length, 1);
    assert.match(errors[0], /Two imports define "a" differently: one\.yaml:6:7 and two\.yaml:6:7/);
    const replaced = await composed({ ...files, "main.yaml": komposer(["one.yaml", "two.yaml"], `[${entry("a")}]`) });
    assert.deepEqual([replaced.errors, replaced.entries.a.workers], [[], undefined]);
  });

  for (
    const [fault, files, message] of [
      [
        "a cycle",
        { "b.yaml": komposer(["main.yaml"]) },
        /^b\.yaml:4:\d+: Cannot import "main\.yaml": the imports form a cycle: main\.yaml → b\.yaml → main\.yaml$/,
      ],
      ["a missing file", {}, /^main\.yaml:4:\d+: Cannot import "b\.yaml": there is no such file$/],
      [
        "an unset variable",
        { "b.yaml": komposer(["${NOPE}"]) },
        /Cannot import "\$\{NOPE\}": the environment variable "NOPE" is not set$/,
      ],
      [
        "a glob that matches nothing",
        { "b.yaml": komposer(["x/*.yaml"]) },
        /Cannot import "x\/\*\.yaml": no file matches$/,
      ],
      [
        "a mistake in an imported entry",
        { "b.yaml": katalog(entry("a", "wrkers: 1")) },
        /^b\.yaml:6:\d+: Unknown key "wrkers"/,
      ],
    ]
  ) {
    it(`give one message for ${fault}`, async () => {
      const { errors } = await composed({ ...files, "main.yaml": komposer(["b.yaml"], "[{ name: a, resync: 1m }]") });
      assert.equal(errors.length, 1, errors.join("\n"));
      assert.match(errors[0], message);
    });
  }
});

describe("ork compose", () => {
  const CR = ["--cr", "katalogs/microservice/cr.yaml", "-o", "json"];

  it("prints a Katalog that renders just as its sources do", async () => {
    const file = ["--file", "katalogs/komposer/staging.yaml"];
    const { stdout } = await ork(["compose", ...file, "--explain"]);
    assert.match(stdout, /workers: 1 {2}# katalogs\/komposer\/staging\.yaml:13:16\n/);
    assert.match(stdout, /memory: 128Mi {2}# katalogs\/microservice\/katalog\.yaml:\d+:\d+\n/);
    const [direct, again] = await Promise.all([
      ork(["render", ...file, ...CR]),
      ork(["render", "-f", "-", ...CR], { input: stdout }),
    ]);
    assert.equal(again.stdout, direct.stdout);
    const { items } = JSON.parse(direct.stdout);
    assert.ok(!items.some(({ kind }) => kind === "PodDisruptionBudget"));
    const { resources } = items.find(({ kind }) => kind === "Deployment").spec.template.spec.containers[0];
    assert.deepEqual(resources, { requests: { cpu: "10m", memory: "128Mi" } });
  });

  it("gives the production example as data", async () => {
    const { stdout } = await ork(["compose", "--file", "katalogs/komposer/production.yaml", "-o", "json"]);
    const crds = JSON.parse(stdout).spec.crds.map(({ name, workers, crFiles }) => [name, workers, crFiles]);
    assert.deepEqual(crds, [["postgres", undefined, ["katalogs/postgres/cr.yaml"]], ["microservice", 8, [
      "katalogs/microservice/cr.yaml",
    ]]]);
  });

  it("keeps unquoted values as typed, and text as text", async () => {
    const input = katalog(
      entry(
        "a",
        `operatorBox: { onCreate: { configMaps: [{ data: { v: 1.10, on: yes, t: "a\\nb # c", q: "007" } }] } }`,
      ),
    );
    const { stdout } = await ork(["compose", "-f", "-"], { input });
    assert.match(stdout, /v: 1\.10\n +"on": yes\n +t: "a\\nb # c"\n +q: "007"\n/);
  });
});

it("a credential written in a URL is masked in the line that a diagnostic shows", async () => {
  const input = komposer(["ftp://me:hunter2@127.0.0.1/k.yaml?token=s3cret"]);
  const { code, stderr } = await ork(["validate", "-f", "-"], { input });
  assert.equal(code, 1);
  assert.match(stderr, /ftp:\/\/\*{10}@127\.0\.0\.1\/k\.yaml\?\*{12}/);
  assert.doesNotMatch(stderr, /hunter2|s3cret/);
});
