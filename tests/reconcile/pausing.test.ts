import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition, useOperator } from "../support/operator.ts";
import { operate } from "./children-support.ts";

const cluster = await useCluster();

const PAUSED = "orkestra.orkspace.io/paused";
const MAP = { name: "c", data: { value: "{{ .spec.value }}" } };
const BOX = { onReconcile: { configMaps: [MAP] }, status: { fields: [{ path: "value", value: "{{ .spec.value }}" }] } };
const FAST = { resync: "50ms" };
const TEXT = { type: "string" };
const FIELDS = { type: TEXT, status: TEXT, reason: TEXT, message: TEXT, lastTransitionTime: TEXT };
const BY_TYPE = {
  type: "object",
  properties: {
    value: TEXT,
    observedGeneration: { type: "integer" },
    conditions: {
      type: "array",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["type"],
      items: { type: "object", required: ["type"], properties: { ...FIELDS, observedGeneration: { type: "integer" } } },
    },
  },
};

const mark = (op, value, name = "a", kind = "App") =>
  op.patch(kind, name, { metadata: { annotations: { [PAUSED]: value } } });
const typesOf = (cr) => cr.status.conditions.map(({ type }) => type).sort();
const addCondition = (op, value) =>
  op.patch("App", "a", [{ op: "add", path: "/status/conditions/-", value }], { subresource: "status" });

async function pause(op) {
  await mark(op, "true");
  return await op.condition("a", "Paused");
}

describe("a paused CR", () => {
  for (const [list, status] of [["an atomic list", undefined], ["a list by type", BY_TYPE]]) {
    it(`gets only a condition in ${list}, and all that it missed once it is resumed`, async () => {
      const op = await operate(cluster, BOX, { ...FAST, crds: { App: { status } } });
      await op.put("a", { value: "1" });
      await op.ready("a");
      const before = await addCondition(op, { type: "Backup", status: "True" });
      await op.resyncs(1);
      const start = op.proxy.requests.length;
      await pause(op);
      await op.put("a", { value: "2" });
      await op.delete("ConfigMap", "c");
      await op.condition("a", "Paused");
      await op.resyncs(1);
      const rest = op.proxy.requests.length;
      await op.resyncs();
      const own = (from) => op.proxy.requests.slice(from).filter(({ resource }) => resource !== "events");
      assert.deepEqual(own(rest), []);
      assert.deepEqual(own(start).filter(({ subresource }) => subresource !== "status"), []);
      const { status: now } = await op.get("App", "a");
      assert.deepEqual({ ...now, conditions: now.conditions.filter(({ type }) => type !== "Paused") }, before.status);
      assert.equal(op.runtime.operators()[0].inspector.crs({ state: "paused" }).total, 1);

      await mark(op, null);
      await op.ready("a");
      const resumed = await op.get("App", "a");
      assert.deepEqual([typesOf(resumed), String(resumed.status.value)], [["Backup", "Ready"], "2"]);
      assert.equal((await op.get("ConfigMap", "c")).data.value, "2");
    });
  }

  it("that is created so gets no finalizer, and one that has it waits to be deleted", async () => {
    const op = await operate(cluster, BOX, FAST);
    await op.put("a", { value: "1" }, { annotations: { [PAUSED]: "true" } });
    await op.condition("a", "Paused");
    const { metadata, status } = await op.get("App", "a");
    assert.deepEqual([metadata.finalizers, Object.keys(metadata.annotations)], [undefined, [PAUSED]]);
    assert.deepEqual([Object.keys(status), typesOf({ status })], [["conditions"], ["Paused"]]);

    await mark(op, "false");
    await op.ready("a");
    await pause(op);
    await op.delete("App", "a");
    await op.until("App", "a", (cr) => /deletion waits until it is resumed/.test(condition(cr, "Paused").message));
    await op.assertQuiet();
    assert.ok(await op.get("ConfigMap", "c"));
    await mark(op, null);
    await op.gone("App", "a");
    await op.gone("ConfigMap", "c");
  });

  it("gets an Event where it has no status, or another operator's Paused", async () => {
    const [bare, shared] = await Promise.all(
      [{ subresource: false }, { status: BY_TYPE }].map((App) => operate(cluster, BOX, { ...FAST, crds: { App } })),
    );
    await Promise.all([bare, shared].map((op) => op.put("a", { value: "1" })));
    await shared.ready("a");
    await addCondition(shared, { type: "Paused", status: "False", reason: "Theirs" });
    await Promise.all([bare, shared].map(async (op) => {
      await op.until("ConfigMap", "c");
      await mark(op, "true");
      await op.put("a", { value: "2" });
      await eventually(async () => (await op.events("Paused")).length === 1);
      await op.assertQuiet();
      assert.equal((await op.get("ConfigMap", "c")).data.value, "1");
    }));
    assert.equal(condition(await shared.get("App", "a"), "Paused").reason, "Theirs");
  });

  it("takes the place of the Katalog's own Paused until it is resumed", async () => {
    const conditions = [{ type: "Paused", when: [{ field: "spec.value", equals: "off" }] }];
    const op = await operate(cluster, { ...BOX, status: { conditions } }, FAST);
    await op.put("a", { value: "1" });
    await op.condition("a", "Paused", "False");
    assert.equal((await pause(op)).reason, "PausedByAnnotation");
    await mark(op, null);
    assert.equal((await op.condition("a", "Paused", "False")).reason, "ConditionNotMet");
  });

  it("doesn't run a Job again that ended and was cleaned up meanwhile", async () => {
    const op = await operate(cluster, { onReconcile: { jobs: [{ name: "j", image: "x" }] } }, {
      ...FAST,
      manualPods: true,
    });
    await op.put("a");
    await op.condition("a", "Reconciling");
    await pause(op);
    const [pod] = await eventually(async () => (await op.list("Pod")).length > 0 && op.list("Pod"));
    await op.patch("Pod", pod.metadata.name, { status: { phase: "Succeeded" } }, { subresource: "status" });
    await op.until("Job", "j", (job) => condition(job, "Complete")?.status === "True");
    await op.delete("Job", "j");
    await op.resyncs();
    await mark(op, null);
    await op.ready("a");
    assert.equal(op.proxy.writes({ resource: "jobs", status: 201 }).length, 1);
  });

  it("that leaves the selection is released only once it is resumed, and a plan leaves it out", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const entry = (box) => op.entry(`labelSelector: tier=a\noperatorBox: ${JSON.stringify(box)}`, "App", FAST);
    await op.start(entry(BOX));
    await op.put("a", { value: "1" }, { labels: { tier: "a" } });
    await op.ready("a");
    await pause(op);
    const plan = await planOf(op, entry({ onReconcile: { configMaps: [{ ...MAP, name: "other" }] } }));
    assert.deepEqual(plan.lines, []);
    assert.match(plan.text, /Paused objects of "app" are left out.*\/a/);

    await op.patch("App", "a", { metadata: { labels: { tier: "b" } } });
    await op.start(entry(BOX));
    await eventually(() => op.proxy.matching({ verb: "get", resource: "apps", name: "a" }).length > 1);
    assert.deepEqual((await op.get("App", "a")).metadata.finalizers, [op.finalizer]);
    await mark(op, null);
    assert.deepEqual(typesOf(await op.until("App", "a", ({ metadata }) => !metadata.finalizers)), ["Ready"]);
  });

  it("that is another's child keeps its annotation, and the parent says why it waits", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd("App"), op.crd("Stack")]);
    const child = { apiVersion: `${op.group}/v1`, kind: "App", metadata: { name: "a" }, spec: MAP.data };
    await op.start([
      op.entry(`operatorBox: ${JSON.stringify(BOX)}`),
      op.entry(`operatorBox: ${JSON.stringify({ onReconcile: { resources: [{ manifest: child }] } })}`, "Stack"),
    ]);
    await op.put("s", { value: "1" }, { kind: "Stack" });
    await op.ready("s", "Stack");
    await pause(op);
    await op.put("s", { value: "2" }, { kind: "Stack" });
    assert.match((await op.condition("s", "Reconciling", "True", "Stack")).message, /App \S+ is paused/);
    assert.equal((await op.get("App", "a")).metadata.annotations[PAUSED], "true");
    await mark(op, null);
    await op.ready("s", "Stack");
  });

  it("is not one whose annotation is misspelt, which is told so", async () => {
    const op = await operate(cluster, BOX, FAST);
    await op.put("a", { value: "1" }, { annotations: { [PAUSED]: "True" } });
    assert.match((await op.condition("a", "Paused", "False")).message, /must be "true" or "false", not "True"/);
    await op.ready("a");
    await op.assertQuiet();
    await eventually(async () => (await op.events("InvalidPauseAnnotation")).length === 1);
    await mark(op, null);
    await op.until("App", "a", (cr) => !condition(cr, "Paused"));
  });
});
