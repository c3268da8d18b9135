import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { inFolder } from "../cli/ork.ts";
import { failuresOf } from "./support.ts";

function katalog({ web = "web", claim = "data" } = {}) {
  return `
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: apps }
spec:
  crds:
    - name: app
      apiTypes: { group: test.orkestra.io, version: v1, kind: App, plural: apps }
      schema:
        spec: { image: string = "app:1", cache: boolean = true, admin: boolean = true, migration: string = "a" }
      validation:
        rules: [{ field: spec.image, regex: "^app:", message: must be ours }]
      operatorBox:
        onCreate:
          secrets: [{ id: key, name: key, once: true, retain: true, data: { key: "{{ randAlphaNum 16 }}" } }]
          jobs: [{ id: migrate, name: "migrate-{{ .spec.migration }}", image: "{{ .spec.image }}" }]
        onReconcile:
          deployments:
            - name: ${web}
              after: [migrate]
              image: "{{ .spec.image }}"
              annotations: { sum: "{{ .children.key.data.key | sha256sum }}" }
          persistentVolumeClaims: [{ name: ${claim}, storage: 1Gi }]
          configMaps: [{ name: cache, when: [{ field: spec.cache, equals: true }], data: { a: b } }]
          roles:
            - name: admin
              when: [{ field: spec.admin, equals: true }]
              rules: [{ apiGroups: [""], resources: [pods], verbs: [get] }]
        onDelete:
          jobs: [{ name: farewell, image: "{{ .spec.image }}" }]
`;
}

const app = (spec = "{}", name = "one") =>
  `{ apiVersion: test.orkestra.io/v1, kind: App, metadata: { name: ${name} }, spec: ${spec} }`;
const ready = (name) =>
  `{ apiVersion: apps/v1, kind: Deployment, metadata: { name: ${name} }, ` +
  "status: { replicas: 1, updatedReplicas: 1, availableReplicas: 1 } }";
const NOTHING = { created: "[]", updated: "[]", pruned: "[]", held: "[]", kept: "[]" };

/** One case, with a line for each key. */
function caseOf({ expect, ...rest }) {
  const lines = (map, indent) => Object.entries(map).map(([key, value]) => `${indent}${key}: ${value}\n`).join("");
  return `  - name: it\n${lines({ cr: app(), ...rest }, "    ")}    expect:\n${lines(expect, "      ")}`;
}

function run(test, files = {}) {
  return inFolder({ "katalog.yaml": katalog(), ...files }, (folder) => failuresOf(folder, caseOf(test)));
}

async function assertPasses(test, files) {
  assert.deepEqual((await run(test, files)).map(({ message, hint, diff }) => [message, hint, diff]), []);
}

describe("a case that tests a transition", () => {
  it("creates what it can and holds the rest, without before", async () => {
    const created =
      "[{ kind: Secret }, { kind: Job }, { kind: PersistentVolumeClaim }, { kind: ConfigMap }, { kind: Role }]";
    await assertPasses({ expect: { created, updated: "[]", held: "[{ name: web, reason: migrate-a }]" } });
    await assertPasses({
      observed: "[{ apiVersion: v1, kind: Secret, metadata: { name: key } }]",
      expect: { created: created.replace("{ kind: Secret }, ", ""), updated: "[]" },
    });
  });

  it("changes nothing where nothing has changed", async () => {
    const status = '{ conditions: [{ type: Ready, status: "True" }] }';
    await assertPasses({ before: "{}", expect: { ...NOTHING, status } });
  });

  it("changes nothing for a paused CR, and keeps its status", async () => {
    const cr = app('{ image: "app:2", cache: false }', 'one, annotations: { orkestra.orkspace.io/paused: "true" }');
    const status = '{ observedGeneration: 1, conditions: [{ type: Ready, status: "True" }, { type: Paused }] }';
    await assertPasses({ before: `{ cr: ${app()} }`, cr, expect: { ...NOTHING, status } });
    await assertPasses({ cr, expect: { created: "[]", children: "[]" } });
  });

  it("updates and prunes for an edited CR", async () => {
    await assertPasses({
      before: `{ cr: ${app()} }`,
      cr: app('{ image: "app:2", cache: false, admin: false }'),
      expect: {
        ...NOTHING,
        updated: "[{ kind: Deployment, name: web, namespace: default, reason: manifest has changed }]",
        pruned: "[{ kind: ConfigMap }, { kind: Role, reason: no longer granted }]",
        status: '{ observedGeneration: 2, conditions: [{ type: Ready, status: "False", reason: ChildNotReady }] }',
      },
    });
  });

  it("holds an update until the Job before it has succeeded", async () => {
    const edit = { before: `{ cr: ${app()} }`, cr: app('{ image: "app:2", migration: b }') };
    const jobs = { ...NOTHING, created: "[{ name: migrate-b }]", pruned: "[{ name: migrate-a }]" };
    await assertPasses({ ...edit, expect: { ...jobs, held: "[{ name: web }]" } });
    await assertPasses({
      ...edit,
      observed:
        '[{ apiVersion: batch/v1, kind: Job, metadata: { name: migrate-b }, status: { conditions: [{ type: Complete, status: "True" }] } }]',
      expect: { ...jobs, updated: "[{ name: web }]" },
    });
  });

  it("keeps a renamed claim, and holds a renamed workload until its successor is ready", async () => {
    const files = { "old.yaml": katalog({ web: "site", claim: "disk" }) };
    const before = "{ katalog: ./old.yaml }";
    const always = {
      ...NOTHING,
      created: "[{ name: web }, { name: data }]",
      kept: "[{ name: disk, reason: can't be made again }]",
      status: '{ conditions: [{ type: LeftOver, status: "True" }] }',
    };
    await assertPasses({ before, expect: { ...always, held: "[{ name: site, reason: web is ready }]" } }, files);
    await assertPasses({ before, observed: ready("web"), expect: { ...always, pruned: "[{ name: site }]" } }, files);
  });

  it("serves the earlier spec after a denied edit", async () => {
    const children = '[{ kind: Deployment, spec: { template: { spec: { containers: [{ image: "app:1" }] } } } }]';
    await assertPasses({
      before: `{ cr: ${app()} }`,
      cr: app("{ image: theirs, cache: false }"),
      expect: { ...NOTHING, denied: "must be ours", children },
    });
  });

  it("says what deleting the CR does", async () => {
    const deleted =
      "[{ kind: Deployment }, { kind: Job }, { kind: PersistentVolumeClaim }, { kind: ConfigMap }, { kind: Role }]";
    const rest = `deleted: ${deleted}, kept: [{ kind: Secret }]`;
    await assertPasses({ expect: { onDelete: `{ created: [{ name: farewell }], ${rest} }` } });
    const withoutFinalizer = katalog().replace(/onDelete:[^]*/, "finalizers: false\n");
    await assertPasses({ expect: { onDelete: `{ created: [], ${rest} }` } }, { "katalog.yaml": withoutFinalizer });
  });

  it("fails at a list that leaves a change out, or has one too many, and gives the reasons", async () => {
    const failures = await run({
      before: `{ cr: ${app()} }`,
      cr: app("{ cache: false }"),
      expect: { pruned: "[]", updated: "[{ kind: Deployment }]", onDelete: "{ kept: [] }" },
    });
    assert.deepEqual(failures.map(({ at, message }) => [at, message]), [
      ["a.test.yaml:7", "Other children are updated"],
      ["a.test.yaml:6", "Other children are pruned"],
      ["a.test.yaml:8", "When the CR is deleted, other children are kept"],
    ]);
    assert.equal(failures[1].hint, "ConfigMap cache is pruned, because its condition is false");
    assert.match(failures[1].diff, /^\+ - kind: ConfigMap\n\+ {3}name: cache$/m);
  });

  it("names a before that can't be used", async () => {
    const messageFor = async (before) => (await run({ before, expect: NOTHING }))[0].message;
    assert.match(await messageFor(`{ cr: ${app("{}", "two")} }`), /is another object/);
    assert.match(await messageFor(`{ cr: ${app("{ image: theirs }")} }`), /"before" has no children: .*must be ours/);
    assert.match(await messageFor("{ katalog: ./gone.yaml }"), /There is no .*gone\.yaml/);
    assert.match((await run({ expect: { pruned: "[]" } }))[0].message, /pruned or kept without "before"/);
    assert.match(await messageFor("./cr.yaml"), /"before" must be a map/);
  });

  it("has a snapshot that a generated value doesn't change", async () => {
    await inFolder({ "katalog.yaml": katalog() }, async (folder) => {
      const test = caseOf({ before: "{}", expect: { snapshot: true } });
      assert.deepEqual(await failuresOf(folder, test, { update: true }), []);
      assert.match(readFileSync(join(folder, "a.snap.yaml"), "utf8"), /sum: <random>/);
      assert.deepEqual(await failuresOf(folder, test), []);
    });
  });
});
