import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { isRemoval } from "../../src/reconcile/change.ts";
import { simulate } from "../../src/tools/test/simulate.ts";
import { appKatalog, object } from "../render/rendering.ts";
import { useCluster } from "../support/cluster.ts";
import { compile, condition, FREE_FORM } from "../support/operator.ts";
import { deletions, names, operate, settle } from "./support.ts";

const cluster = await useCluster();

const db = (fields, name = "db") => ({ ...object("Db", name, fields, { labels: { a: "b" } }), apiVersion: "x.io/v1" });
const READY = { conditions: [{ type: "Ready", status: "True" }] };
const FULL = db({ spec: { on: true, users: ["x"] }, status: { ...READY, host: "h", shards: ["x"] } });
const DOWN = db({ spec: FULL.spec, status: { conditions: [{ type: "Ready", status: "False" }] } });
const EMPTIED = db({ spec: { on: false }, status: { ...READY, host: "h" } });
const CROSS = [
  { apiVersion: "x.io/v1", kind: "Db", selector: { name: "db" }, as: "db" },
  { apiVersion: "x.io/v1", kind: "Db", selector: { matchLabels: { a: "b" } }, as: "all" },
  { apiVersion: "v1", kind: "Service", selector: { name: "{{ .cross.db.status.host }}" }, as: "host" },
];
const each = (field, more) => ({ name: "{{ .index }}", forEach: { field }, ...more });
const when = (...conditions) => ({ name: "x", when: conditions });

/** A child, and what becomes of it when the object that it reads has gone, is unready, or has been emptied. */
const CASES = [
  [{ ...when("{{ .cross.db }}"), data: { host: "{{ .cross.db.status.host }}" } }, "prune", "stay", "stay"],
  [{ ...when("{{ .cross.db }}"), name: "{{ .cross.db.metadata.name }}" }, "prune", "stay", "stay"],
  [when("{{ isReady .cross.db }}"), "prune", "stay", "stay"],
  [when("{{ .vars.isUp }}"), "prune", "stay", "stay"],
  [when({ field: "cross.db.status.host", exists: true }), "prune", "stay", "stay"],
  [when("{{ .cross.db.spec.on }}"), "prune", "stay", "prune"],
  [when("{{ .cross.host }}"), "prune", "stay", "stay"],
  [{ name: "x", anyOf: ["{{ .spec.no }}", "{{ isReady .cross.db }}"] }, "prune", "stay", "stay"],
  [{ name: "x", anyOf: ["{{ .children.service }}", "{{ .cross.db }}"] }, "stay", "stay", "stay"],
  [{ name: "x", data: { host: "{{ .cross.db.status.host }}" } }, "stay", "stay", "stay"],
  [{ ...when("{{ .cross.db }}"), once: true }, "stay", "stay", "stay"],
  [each("cross.all"), "prune", "stay", "stay"],
  [each("cross.all", { when: ["{{ isReady .item }}"] }), "prune", "stay", "stay"],
  [each("cross.all", { when: ["{{ .item.spec.on }}"] }), "prune", "stay", "prune"],
  [each("cross.db.spec.users"), "prune", "stay", "prune"],
  [each("cross.db.spec.users", { when: ["{{ .cross.db }}"] }), "prune", "stay", "prune"],
  [each("{{ .cross.db.spec.users | default list }}"), "prune", "stay", "prune"],
  [each("cross.db.status.shards"), "prune", "stay", "prune"],
  [each("{{ .cross.db.status.shards | default list }}"), "prune", "stay", "prune"],
  [when("{{ eq (len .cross.all) 1 }}"), "prune", "stay", "stay"],
  [each("cross.all", { once: true }), "leave over", "stay", "stay"],
  [{ name: "x", toNamespaces: "{{ .cross.db.spec.users }}" }, "prune", "stay", "prune"],
  [{ name: "x", toNamespaces: ["home", "{{ .cross.db.status.host }}"] }, "stay", "stay", "stay"],
];

async function fateOf(box, before, observed) {
  const compiled = { conversions: [], ...await compile(appKatalog(JSON.stringify(box), 'allowedNamespaces: ["*"]')) };
  const cr = { apiVersion: "test.io/v1", kind: "App", metadata: { name: "a", namespace: "home" }, spec: {} };
  const first = { cr, observed: before, now: 0, steps: [] };
  const [{ children }] = await Array.fromAsync(simulate(compiled, first, compiled));
  assert.ok(children.some(({ kind }) => kind === "ConfigMap"));
  const [{ changes }] = await Array.fromAsync(simulate(compiled, { ...first, observed, before: first }, compiled));
  return changes.find((change) => isRemoval(change) && change.is !== "keep")?.is ?? "stay";
}

describe("a child that depends on another object", () => {
  for (const [child, ...fates] of CASES) {
    it(`${JSON.stringify(child)}: ${fates.join(", ")}`, async () => {
      const services = [{ name: "never", port: 1, when: ["{{ .spec.no }}"] }];
      const box = {
        cross: CROSS,
        vars: { isUp: "{{ isReady .cross.db }}" },
        onReconcile: { configMaps: [child], services },
      };
      const host = object("Service", "h");
      const found = [[], [DOWN], [EMPTIED]].map((now) => fateOf(box, [FULL, host], [...now, host]));
      assert.deepEqual(await Promise.all(found), fates);
    });
  }

  it("goes with the last element of a sibling's list only once that sibling has reported", async () => {
    const sibling = { id: "db", apiVersion: "x.io/v1", kind: "Db", metadata: { name: "db" } };
    const box = { onReconcile: { custom: [sibling], configMaps: [each("children.db.status.shards")] } };
    const found = [db({ status: { ...READY, observedGeneration: 0 } }), DOWN, EMPTIED].map((now) =>
      fateOf(box, [FULL], [now])
    );
    assert.deepEqual(await Promise.all(found), ["stay", "stay", "prune"]);
  });

  it("stays through an outage that shows in Endpoints", async () => {
    const cross = [{ apiVersion: "v1", kind: "Endpoints", selector: { name: "db" }, as: "db" }];
    const box = { cross, onReconcile: { configMaps: [when("{{ .cross.db.subsets }}")] } };
    const up = object("Endpoints", "db", { subsets: [{ addresses: [{ ip: "192.0.2.1" }] }] });
    const found = [[object("Endpoints", "db")], []].map((now) => fateOf(box, [up], now));
    assert.deepEqual(await Promise.all(found), ["stay", "prune"]);
  });

  it("stays when an object comes whose absence it asked for", async () => {
    const conditions = [
      "{{ not .cross.db }}",
      "{{ eq (len .cross.all) 0 }}",
      { field: "cross.db", notExists: true },
      "{{ not .cross.db.spec.on }}",
    ];
    const found = conditions.map((one) =>
      fateOf({ cross: CROSS, onReconcile: { configMaps: [when(one)] } }, [], [FULL])
    );
    assert.deepEqual(await Promise.all(found), ["stay", "stay", "stay", "prune"]);
  });

  it("stays when that object is itself, or has yet to report a condition", async () => {
    const status = { ...FREE_FORM, properties: { conditions: { type: "array", items: FREE_FORM } } };
    const op = await operate(cluster, (op) => ({
      cross: [
        { apiVersion: "v1", kind: "Secret", selector: { name: "key" }, as: "key" },
        { apiVersion: `${op.group}/v1`, kind: "Database", selector: { name: "db" }, as: "db" },
      ],
      onReconcile: {
        secrets: [{ name: "key", when: ["{{ not .cross.key.data.k }}"], data: { k: "v" } }],
        configMaps: [each("cross.db.status.shards")],
      },
    }), { crds: { App: {}, Database: { status } }, resync: "0" });
    const report = (status) => op.patch("Database", "db", { status }, { subresource: "status" });
    await op.put("db", {}, { kind: "Database" });
    await report(FULL.status);
    await settle(op, "a", {});
    await report({ conditions: null, shards: null });
    await op.condition("a", "Ready", "False");
    await op.nudge("a");
    assert.deepEqual(deletions(op), []);
  });

  const boxFor = (op, kind = "Database") => ({
    cross: [
      { apiVersion: `${op.group}/v1`, kind, selector: { name: "{{ .spec.db }}" }, as: "db" },
      { apiVersion: `${op.group}/v1`, kind, selector: { matchLabels: { a: "b" } }, as: "all" },
    ],
    onReconcile: {
      configMaps: [
        { name: "client", when: ["{{ .cross.db }}"], data: { host: "{{ .cross.db.spec.host }}" } },
        { name: "for-{{ .item.metadata.name }}", forEach: { field: "cross.all" } },
      ],
      persistentVolumeClaims: [{ name: "data", storage: "1Gi", readyWhen: ["{{ true }}"], when: ["{{ .cross.db }}"] }],
    },
  });

  it("is kept on the word of no cache that is behind or forbidden, or of a missing kind, and goes once that is sure", async () => {
    const op = await operate(cluster, boxFor, { crds: { App: {}, Database: {} }, resync: "0" });
    const untilSays = (pattern) => op.until("App", "a", (cr) => assert.match(condition(cr, "Ready").message, pattern));
    await op.put("one", { host: "1" }, { kind: "Database", labels: { a: "b" } });
    await settle(op, "a", { db: "one" });
    await op.until("ConfigMap", "for-one");

    const catchUp = op.proxy.delayWatchEvents({ resource: "databases" });
    await op.put("two", { host: "2" }, { kind: "Database" });
    await op.put("a", { db: "two" });
    await untilSays(/The watch on databases is behind/);
    const allow = op.proxy.answer({ verb: "list", resource: "databases" }, 403, { message: "not for you" });
    await op.nudge("a");
    await untilSays(/Cannot prune: .*not for you/);
    allow();
    catchUp();
    await op.until("ConfigMap", "client", ({ data }) => data.host === "2");
    await op.restart(boxFor(op, "Uninstalled"));
    await untilSays(/is waiting for \.cross/);
    assert.deepEqual(deletions(op), []);

    await op.restart();
    await op.ready("a");
    await op.patch("Database", "one", { metadata: { labels: null } });
    await op.delete("Database", "two");
    assert.match((await op.condition("a", "LeftOver")).message, /PersistentVolumeClaim/);
    await op.ready("a");
    await op.gone("ConfigMap", "for-one");
    assert.deepEqual([await names(op, "ConfigMap"), deletions(op).sort()], [[], ["client", "for-one"]]);
  });
});
