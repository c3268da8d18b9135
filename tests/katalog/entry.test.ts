import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import * as z from "zod";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { loadKatalog } from "../support/loading.ts";
import { documentShape } from "../../src/katalog/shape/document.ts";
import { nodeAt, toJson } from "../../src/katalog/source.ts";
import { assertLines, inFolder, linesOf, parse, parseClean, withEntries, withEntry } from "./support.ts";

describe("an entry's settings", () => {
  it("have defaults, which a null leaves alone", async () => {
    const { node: _, rollout: __, ...entry } =
      (await parseClean(withEntry("workers:", "queue: { backoff: ~ }", "x-a: 1"))).entry;
    assert.deepEqual(entry, {
      name: "web",
      apiTypes: { kind: "Website" },
      crFiles: [],
      workers: 3,
      resyncMs: 30_000,
      queue: { failureThreshold: 5, backoff: { initialMs: 5, maxMs: 300_000 } },
      dependsOn: [],
      restrictedNamespaces: [],
      offered: [],
      endpoints: { enabled: true, health: true, info: true, publicMetrics: false },
      finalizers: [],
    });
  });

  it("take quoted numbers and flags, and lone items", async () => {
    const { entry } = await parseClean(
      withEntry(
        'workers: "8"',
        "resync: 0",
        "namespace: 007",
        'labelSelector: "example.com/a=b, c in (d, e),!f,g!=,h>1"',
        "fieldSelector: metadata.name!=a,status.phase=",
        'queue: { maxDepth: 9, rateLimit: { qps: "2.5" } }',
        "allowedNamespaces: team-*",
        'offered: [shared/pull-*, "Secret/*/ca.crt"]',
        'endpoints: { info: "false", health: off }',
        "operatorBox: { finalizers: example.com/b }",
      ) + "  finalizers: [example.com/a]",
    );
    assert.deepEqual([entry.workers, entry.resyncMs, entry.namespace], [8, 0, "007"]);
    assert.deepEqual([entry.queue.maxDepth, entry.queue.rateLimit], [9, { qps: 2.5, burst: 3 }]);
    assert.deepEqual(entry.allowedNamespaces, ["team-*"]);
    assert.deepEqual(entry.offered, ["shared/pull-*", "Secret/*/ca.crt"]);
    assert.deepEqual(entry.endpoints, { enabled: true, health: false, info: false, publicMetrics: false });
    assert.deepEqual(entry.finalizers, ["example.com/a", "example.com/b"]);
    assert.equal((await parseClean(withEntry("operatorBox: { finalizers: no }"))).entry.finalizers, false);
  });

  it("are all checked in one go, and the entry is still returned", async () => {
    const { entry, lines, failed } = await parse(withEntry("workers: 0", "resnyc: 1s", "namespace: Prod"));
    assertLines(lines, /k:8:16 .*from 1 to 1,000, got "0"/, /k:9:7 .*Did you mean "resync"/, /k:10:18 .*lower-case/);
    assert.deepEqual([failed, entry.workers], [true, 3]);
  });

  const faults = {
    "workers: 1.5": /whole number/,
    "workers: 99999999999999999": /whole number/,
    'workers: "{{ .spec.n }}"': /cannot be a template/,
    "resync: 30": /Add a unit: 30s/,
    "resync: -1s": /must be a duration/,
    "enabled: maybe": /true or false, got "maybe"/,
    "toString: 1": /Unknown key "toString"/,
    "onCreate: {}": /belongs under "operatorBox"/,
    "queue: { backoff: { initial: 10m } }": /longer than the maximum "5m"/,
    "queue: { backoff: { max: 0s } }": /longer than zero/,
    "queue: { rateLimit: { burst: 1 } }": /needs "qps"/,
    "queue: { rateLimit: { qsp: 1 } }": /Did you mean "qps"/,
    "labelSelector: a in b": /Write "a in b" as/,
    "labelSelector: a=b c": /"b c" is not a valid label value/,
    "labelSelector: a=b,": /extra comma/,
    "fieldSelector: metadata.name = a": /with no spaces/,
    "allowedNamespaces: [a, B]": /An item of "allowedNamespaces"/,
    "offered: [pull-secret]": /NAMESPACE\/NAME or Kind\/NAMESPACE\/NAME/,
    "offered: [secrets/shared/pull]": /An item of "offered"/,
    "dependsOn: { a: helthy }": /Did you mean "healthy"/,
    "operatorBox: { finalizers: [cleanup] }": /example.com\/cleanup/,
    "operatorBox: { onCreate: { pods: { image: a } } }": /must be a list, got a map \| Start each item/,
    "operatorBox: { onCreate: { pods: [a] } }": /must be a map/,
    "operatorBox: { onCreate: { pods: [{ once: 2 }] } }": /"once" must be true or false/,
    "operatorBox: { onCreate: { pods: [{ forEach: { as: a } }] } }": /needs "field"/,
    "operatorBox: { onCreate: { pods: [{ when: false }] } }": /a template or a comparison/,
    "operatorBox: { onCreate: { pods: [{ when: { field: a } }] } }": /not compared with anything/,
    "operatorBox: { onCreate: { pods: [{ when: { field: a, equal: 1 } }] } }": /Did you mean "equals"/,
    "operatorBox: { onDelete: { pods: [] } }": /Unknown key "pods"/,
    "operatorBox: { status: { fields: [{ path: a }] } }": /needs "value"/,
    "operatorBox: { cross: [{ kind: A, as: a, selector: { name: a } }] }": /either "crd"/,
    "validation: { rules: [{ field: a, operator: gt }] }": /"gt" needs "value"/,
    "validation: { rules: [{ field: a, operator: prefx, value: a }] }": /Did you mean "prefix"/,
    "mutation: { rules: [{ field: a, default: 1, override: 2 }] }": /either "default" or "override"/,
  };
  for (const [line, pattern] of Object.entries(faults)) {
    it(`refuse ${line}`, async () => assertLines((await parse(withEntry(line))).lines, pattern));
  }

  it("are each described in the JSON Schema", () => {
    let described = 0;
    JSON.stringify(z.toJSONSchema(documentShape, { io: "input" }), (key, value) => {
      for (const [name, field] of key === "properties" ? Object.entries(value) : []) {
        assert.ok(field.description, name);
        described++;
      }
      return value;
    });
    assert.ok(described > 100);
  });
});

describe("an entry's templated sections", () => {
  it("come out with real flags and lists, and without scratch keys", async () => {
    const { entry } = await parseClean(withEntry(
      "operatorBox:",
      "  vars: { x-a: ~ }",
      "  status: { fields: [{ path: a, value: ~ }] }",
      "  onCreate:",
      "    x-b: 1",
      "    jobs:",
      "    pods:",
      '      - { x-c: 1, id: 1, once: "true", after: db, labels: { x-d: e }, when: { field: a, min: 1, max: 9007199254740993 } }',
      '    custom: [{ x-f: 1, anyOf: "{{ .a }}", retain: ~ }]',
    ));
    const when = [{ field: "a", min: 1, max: 9007199254740993n }];
    assert.deepEqual(toJson(nodeAt(entry.node, "operatorBox")), {
      vars: { "x-a": null },
      status: { fields: [{ path: "a", value: null }] },
      onCreate: {
        pods: [{ id: "1", once: true, after: ["db"], labels: { "x-d": "e" }, when }],
        custom: [{ "x-f": 1, anyOf: ["{{ .a }}"] }],
      },
    });
  });
});

describe("entries together", () => {
  it("start after their dependencies, in any spelling", async () => {
    const { katalog } = await parseClean(withEntries(
      "name: a, apiTypes: {kind: A}, dependsOn: {b: healthy, c: {condition: healthy}, d: ~}",
      "name: b, apiTypes: {kind: B}, dependsOn: [c]",
      "name: c, apiTypes: {kind: C, version: v1}",
      "name: d, apiTypes: {kind: C, version: v2}",
      "name: e, enabled: false",
    ));
    assert.deepEqual(katalog.entries.map(({ name }) => name), ["c", "b", "d", "a"]);
    assert.deepEqual(katalog.entries[3].dependsOn.map(({ condition }) => condition), ["healthy", "healthy", "started"]);
  });

  it("report every broken dependency", async () => {
    const { katalog, lines } = await parse(withEntries(
      "name: api, apiTypes: {kind: A}, dependsOn: [db, of, apj]",
      "name: db, apiTypes: {kind: B}, dependsOn: api",
      "name: of, enabled: false",
      "name: me, apiTypes: {kind: C}, dependsOn: [me, dbb]",
    ));
    assertLines(lines, /"of", which is disabled/, /not an entry/, /k:7:.*api → db → api/, /me → me/, /mean "db"/);
    assert.equal(katalog.entries.length, 3);
  });

  it("need a usable name and kind of their own", async () => {
    const { lines } = await parse(withEntries(
      "name: a, apiTypes: {kind: A}",
      "name: a, apiTypes: {kind: B}",
      "name: c, apiTypes: {group: apps, kind: A}",
      "name: d/e, apiTypes: {group: apps}",
      "apiTypes: {kind: F, version: apps/v1}",
      "name: g",
    ));
    assertLines(
      lines,
      /k:7:15 .*already an entry named "a", at k:6:15/,
      /k:8:.*"a" and "c" both watch A/,
      /k:9:15 .*got "d\/e"/,
      /k:9:.*needs "kind"/,
      /k:10:.*needs "name"/,
      /k:10:.*without its group/,
      /k:11:.*which kind/,
    );
  });
});

describe("crdFile and crFiles", () => {
  const crd = readFileSync(new URL("../../katalogs/website/crd.yaml", import.meta.url), "utf8");
  const two = `${crd}---\n${crd.replaceAll("Website", "Blog").replaceAll("website", "blog")}`;
  function load(fields, content = crd) {
    const files = { "ops/k": withEntries(`name: web, ${fields}`), crd: content, "ops/cr": "" };
    return inFolder(files, async (folder) => {
      const diagnostics = new Diagnostics();
      const { entries } = await loadKatalog([join(folder, "ops/k")], diagnostics);
      return { folder, entry: entries[0], lines: linesOf(diagnostics) };
    });
  }

  it("are relative to the Katalog, and supply the type", async () => {
    const { folder, entry, lines } = await load("crdFile: ../crd, crFiles: [cr, gone]");
    assertLines(lines, /warning: There is no sample file "gone"/);
    assert.deepEqual(entry.apiTypes, {
      group: "demo.orkestra.io",
      version: "v1alpha1",
      kind: "Website",
      plural: "websites",
    });
    assert.equal(entry.crd.metadata.name, "websites.demo.orkestra.io");
    assert.deepEqual(entry.crFiles, [join(folder, "ops/cr")]);
  });

  it("pick one of several CRDs by kind", async () => {
    assert.equal((await load("crdFile: ../crd, apiTypes: {kind: Blog}", two)).entry.apiTypes.plural, "blogs");
    assertLines((await load("crdFile: ../crd", two)).lines, /one of: Website, Blog/);
  });

  it("must agree with apiTypes", async () => {
    const { lines } = await load("crdFile: ../crd, apiTypes: {kind: Site, version: v1alpha2}");
    assertLines(lines, /"Site" here, but "Website" at .*crd:8:18/, /does not serve .* Did you mean "v1alpha1"/);
  });

  it("must hold a usable CRD", async () => {
    assertLines((await load("crdFile: crd")).lines, /k:6:29 error: Cannot read .* no such file/);
    assertLines((await load("crdFile: cr")).lines, /no CustomResourceDefinition/);
    assertLines((await load("crdFile: ../crd", crd.replace("Namespaced", "namespaced"))).lines, /crd:7:10 .*scope/);
    assertLines((await load("crdFile: ../crd", crd.replace("io/v1", "io/v1beta1"))).lines, /crd:1:13 .*v1beta1/);
    assertLines((await load("crdFile: ../crd", crd.replace("storage: true", "storage: no"))).lines, /and has 0/);
  });
});
