import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { object, renderer } from "./rendering.ts";

const SECRET = "cross: [{ apiVersion: v1, kind: Secret, selector: { name: s }, as: s }]";
const SECRETS = "cross: [{ apiVersion: v1, kind: Secret, selector: { matchLabels: { a: b } }, as: all }]";
const secret = (name, data, metadata) => object("Secret", name, { data }, { labels: { a: "b" }, ...metadata });

describe("waiting", () => {
  it("waits for a missing value, directly or through a variable, unless it has a default", async () => {
    const run = await renderer(`
      ${SECRET}
      vars: { key: "{{ .cross.s.data.key }}" }
      onCreate:
        configMaps:
          - { name: a, data: { v: "{{ .cross.s.data.key }}" } }
          - { name: b, data: { v: "x{{ .vars.key }}" } }
          - { name: c, data: { v: '{{ .cross.s.data.key | default "none" }}' } }`);
    assert.deepEqual(run().waiting, [".cross.s.data.key", ".vars.key"]);
    const { manifests } = run({}, { observed: [secret("s", { key: "aw==" })] });
    assert.deepEqual(manifests.map(({ data }) => data.v), ["aw==", "xaw==", "aw=="]);
  });

  it("waits for a value that a loop takes from another object", async () => {
    const run = await renderer(`
      ${SECRETS}
      onCreate:
        configMaps:
          - { name: "{{ .item.metadata.name }}", forEach: { field: cross.all }, data: { v: "{{ .item.data.key }}" } }`);
    const { names, waiting } = run({}, { observed: [secret("b", {}), secret("a", { key: "aw==" })] });
    assert.deepEqual([names, waiting], [["a", "b"], [".item.data.key"]]);
  });

  it("fails for a value that the CR lacks, even beside a live one", async () => {
    const run = await renderer(`
      ${SECRET}
      vars: { own: "{{ .spec.own }}" }
      onCreate: { configMaps: [{ data: { v: "{{ .vars.own }}{{ .cross.s.data.key }}" } }] }`);
    assert.throws(run, /No value at \.vars\.own/);
  });

  it("judges a variable only once what it reads has been looked up", async () => {
    const run = await renderer(`
      ${SECRET}
      vars: { key: '{{ required "It needs a key" .cross.s.data.key }}' }
      onCreate: { configMaps: [{ data: { v: "{{ .vars.key }}" } }] }`);
    assert.equal(run({}, { observed: [secret("s", { key: "aw==" })] }).first.data.v, "aw==");
    assert.throws(() => run({}, { observed: [secret("s", {})] }), /It needs a key/);
  });

  for (const field of ["cross.s.data", "{{ keys .cross.s.data }}", "children.first"]) {
    it(`prunes nothing while a loop over ${field} can't know its source`, async () => {
      const run = await renderer(`
        ${SECRET}
        onReconcile:
          serviceAccounts: [{ id: first, name: "{{ .item }}", forEach: { field: spec.l } }]
          configMaps: [{ name: "c{{ .index }}", forEach: { field: "${field}" } }]`);
      const { findKind } = run({}).world;
      const world = { findKind: (query) => query.kind === "Secret" ? undefined : findKind(query) };
      assert.deepEqual([...run({ l: ["a"] }, { world }).sparedKinds], ["/ConfigMap"]);
      const observed = [secret("s", {}), object("ServiceAccount", "a")];
      assert.equal(run({ l: ["a"] }, { observed }).sparedKinds.size, 0);
    });
  }

  it("keeps another object's value out of an error", async () => {
    const run = await renderer(`
      ${SECRETS}
      onCreate: { services: [{ forEach: { field: cross.all }, port: "{{ .item.data.key }}" }] }`);
    assert.throws(() => run({}, { observed: [secret("s", { key: "aHVudGVy" })] }), /an integer, got a string$/);
  });
});

describe(".children", () => {
  it("gives children by id, kind and plural, skipped or not", async () => {
    const run = await renderer(`onCreate:
      secrets: [{ name: a, id: one }, { name: b, when: "{{ .spec.on }}" }, { name: c }]
      configMaps:
        - data:
            id: "{{ .children.one.metadata.name }}"
            kind: "{{ .children.secret.metadata.name }}"
            plural: '{{ keys .children.secrets | join "," }}'`);
    const { manifests } = run({}, { observed: [secret("a"), secret("b")] });
    assert.deepEqual(manifests.at(-1).data, { id: "a", kind: "b", plural: "a,b" });
  });

  it("waits for a whole child, and lets a cross selector read one", async () => {
    const run = await renderer(`
      cross: [{ apiVersion: v1, kind: Secret, selector: { name: "{{ .children.c.data.ref }}" }, as: s }]
      onCreate:
        configMaps: [{ name: c, id: c }]
        custom: [{ apiVersion: a.io/v1, kind: A, metadata: { name: a }, c: "{{ .children.c }}", s: "{{ .cross.s.data }}" }]`);
    assert.deepEqual(run().waiting, [".children.c"]);
    const observed = [object("ConfigMap", "c", { data: { ref: "s" } }), secret("s", { key: "aw==" })];
    assert.deepEqual(run({}, { observed }).manifests[1].s, { key: "aw==" });
  });
});

describe("namespace rules", () => {
  const CHILD = 'onCreate: { configMaps: [{ namespace: "{{ .spec.ns }}" }] }';
  const REFUSED = { reason: "NamespaceNotAllowed" };
  const routes = {
    "a field": CHILD,
    "a variable": 'vars: { n: "{{ .spec.ns }}" }\nonCreate: { configMaps: [{ namespace: "{{ .vars.n }}" }] }',
    "all variables":
      'vars: { k: "{{ .spec.ns }}" }\nonCreate: { configMaps: [{ namespace: "{{ values .vars | first }}" }] }',
    "the root": `onCreate: { configMaps: [{ namespace: '{{ get (toJson $ | fromJson) "spec" "ns" }}' }] }`,
    "a loop": 'onCreate: { configMaps: [{ forEach: { field: spec.list }, namespace: "{{ .item }}" }] }',
    "a fixed loop's value":
      'vars: { l: [a] }\nonCreate: { configMaps: [{ forEach: { field: vars.l }, namespace: "{{ .value | default .spec.ns }}" }] }',
    "toNamespaces": 'onCreate: { secrets: [{ toNamespaces: [shared, "{{ .spec.list }}"] }] }',
    "a whole manifest": 'onCreate: { resources: [{ manifest: "{{ .spec.manifest }}" }] }',
    "whole metadata":
      'onCreate: { custom: [{ apiVersion: v1, kind: Secret, metadata: "{{ .spec.manifest.metadata }}" }] }',
    "a copy's source": 'onCreate: { secrets: [{ fromSecret: s, fromNamespace: "{{ .spec.ns }}" }] }',
    "cross": 'cross: [{ apiVersion: v1, kind: Secret, selector: { name: s, namespace: "{{ .spec.ns }}" }, as: s }]',
  };
  for (const [route, box] of Object.entries(routes)) {
    it(`keeps a CR from choosing another namespace through ${route}`, async () => {
      const spec = (ns) => ({ ns, list: [ns], manifest: object("Secret", "s", {}, { namespace: ns }) });
      const run = await renderer(box);
      assert.doesNotThrow(() => run(spec("home")));
      assert.throws(() => run(spec("other")), REFUSED);
      const allowing = await renderer(box, 'allowedNamespaces: [home, shared, "oth*"]');
      assert.doesNotThrow(() => allowing(spec("other")));
    });
  }

  it("lets neither a patch, a key nor a field named like a loop's move a child", async () => {
    const run = await renderer(`
      vars: { l: [a] }
      onCreate:
        configMaps: [{ patch: "{{ .spec.patch }}" }, { name: l, forEach: { field: vars.l }, namespace: "{{ .value }}" }]
        custom: [{ apiVersion: v1, kind: Secret, metadata: { name: s, "{{ .spec.key }}": other } }]`);
    const spec = { key: "namespace", patch: object("Secret", "stolen", {}, { namespace: "other" }) };
    assert.deepEqual(
      run(spec, { fields: { value: "other" } }).manifests.map(({ kind, metadata: m }) =>
        `${kind} ${m.namespace}/${m.name}`
      ),
      ["ConfigMap home/web-config", "ConfigMap home/l", "Secret home/s"],
    );
  });

  it("lets the author choose any namespace that isn't restricted", async () => {
    const box = `
      vars: { l: [a, kube-system] }
      onCreate: { configMaps: [{ forEach: { field: vars.l }, namespace: "{{ .item }}" }] }`;
    assert.deepEqual((await renderer(box))().children.map(({ name }) => name.namespace), ["a", "kube-system"]);
    assert.throws(await renderer(box, 'restrictedNamespaces: ["kube-*"]'), /"kube-system" is in restrictedNamespaces/);
  });

  it("binds the CR's own namespace, but not a literal source", async () => {
    const run = await renderer(
      "onCreate: { secrets: [{ fromSecret: s, fromNamespace: vault }] }",
      "allowedNamespaces: [home]",
    );
    const observed = [secret("s", { key: "aw==" }, { namespace: "vault" })];
    assert.deepEqual(run({}, { observed }).first.data, { key: "aw==" });
    assert.throws(() => run({}, { observed, metadata: { namespace: "else" } }), REFUSED);
  });

  it('reads a bracket in "offered" as itself', async () => {
    const run = await renderer(
      'onCreate: { secrets: [{ fromSecret: "{{ .spec.from }}", fromNamespace: vault }] }',
      'offered: ["vault/key-[0-9]", "vault/key["]',
    );
    const observed = [secret("key-1", {}, { namespace: "vault" })];
    assert.throws(() => run({ from: "key-1" }, { observed }), { reason: "NotOffered" });
  });

  it("keeps a CR from adopting a namespace of its choice", async () => {
    const run = await renderer('onCreate: { namespaces: [{ name: "{{ .spec.ns }}", adopt: true }] }');
    assert.throws(() => run({ ns: "other" }), REFUSED);
  });

  it("lists only in the CR's namespace", async () => {
    const observed = [secret("a"), secret("b", {}, { namespace: "other" })];
    const { scope } = (await renderer(SECRETS))({}, { observed });
    assert.deepEqual(scope.data.cross.all, [observed[0]]);
  });

  it("never asks for a name that no object can have", async () => {
    const run = await renderer('cross: [{ apiVersion: v1, kind: Secret, selector: { name: "{{ .spec.n }}" }, as: s }]');
    const world = { read: () => assert.fail("It was read") };
    assert.deepEqual(run({ n: "../../other/secrets/s" }, { world }).scope.data.cross, {});
  });
});
