import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { condition } from "../support/operator.ts";
import { running, settle, stalledBy } from "./lifecycle-support.ts";

const cluster = await useCluster();

const STRING = { type: "string" };
const INTEGER = { type: "integer" };
const CONDITION = {
  type: STRING,
  status: STRING,
  reason: STRING,
  message: STRING,
  lastTransitionTime: STRING,
  observedGeneration: INTEGER,
};
const GATED = `
  operatorBox:
    onReconcile:
      configMaps: [{ readyWhen: ["{{ not .spec.held }}"] }]
    status:
      fields: [{ path: phase, value: "{{ .spec.phase }}" }]`;

function object(properties, more) {
  return { type: "object", properties, ...more };
}

function schema(properties, { item, list } = {}) {
  const items = object({ ...CONDITION, ...item }, { required: ["type"] });
  return {
    crd: {
      status: object({ observedGeneration: INTEGER, conditions: { type: "array", items, ...list }, ...properties }),
    },
  };
}

async function statusOf(op) {
  return (await op.get("App", "app")).status;
}

async function typesOf(op) {
  return (await statusOf(op)).conditions.map(({ type }) => type).sort();
}

/** A refused CR sits out resyncs, so this brings it round by changing its child. */
async function assertNotSentAgain(op) {
  const sent = op.proxy.writes({ subresource: "status" }).length;
  const { totalReconciles } = op.report();
  await eventually(async () => {
    await op.patch("ConfigMap", "app-config", { data: { poke: `${performance.now()}` } });
    return op.report().totalReconciles > totalReconciles + 2;
  });
  assert.equal(op.proxy.writes({ subresource: "status" }).length, sent);
}

describe("status", () => {
  it("has fields typed by the schema, where the last entry wins, nil removes and none keeps", async () => {
    const fields = { port: INTEGER, label: STRING, phase: STRING, kept: STRING, before: STRING, uid: STRING };
    const op = await running(
      cluster,
      `
      operatorBox:
        onReconcile:
          configMaps: [{ id: config }]
        status:
          fields:
            - { path: port, value: "80" }
            - { path: label, value: "{{ .spec.n }}" }
            - { path: phase, value: First }
            - { path: phase, value: Second, when: [{ field: spec.n, equals: 1 }] }
            - { path: kept, value: once, when: [{ field: spec.n, equals: 1 }] }
            - { path: link.url, value: "{{ .spec.url }}" }
            - { path: before, value: "{{ .status.phase }}", when: [{ field: status.before, operator: notExists }, { field: spec.n, equals: 2 }] }
            - { path: uid, value: "{{ .children.config.metadata.uid }}" }`,
      schema({ ...fields, link: object({ url: STRING }, { required: ["url"] }) }),
    );
    await settle(op, "app", { n: 1, url: "u" });
    const { uid } = (await op.get("ConfigMap", "app-config")).metadata;
    const same = { port: 80, kept: "once", uid, conditions: [] };
    assert.deepEqual({ ...await statusOf(op), conditions: [] }, {
      ...same,
      label: "1",
      phase: "Second",
      link: { url: "u" },
      observedGeneration: 1,
    });
    // The entry reads its phase, so Ready comes a step after that.
    assert.deepEqual(op.proxy.writes({ subresource: "status" }).map(({ body }) => body.status.uid), [uid, uid]);
    await settle(op, "app", { n: 2 });
    assert.deepEqual({ ...await statusOf(op), conditions: [] }, {
      ...same,
      label: "2",
      phase: "First",
      before: "Second",
      observedGeneration: 2,
    });
    await op.assertQuiet();
  });

  it("takes what is missing as nil, and keeps its fields and declared conditions while stalled", async () => {
    const op = await running(
      cluster,
      `
      operatorBox:
        vars: { n: "{{ .spec.n | toInt }}" }
        status:
          fields:
            - { path: n, value: "{{ .vars.n }}" }
            - { path: empty, value: "{{ dict }}" }
            - { path: host, value: "{{ .children.service.spec.clusterIP }}" }
          conditions:
            - { type: Big, when: [{ field: spec.n, gt: 5 }], reason: OverFive, message: "It is {{ .spec.n }}" }
        onCreate:
          services: [{ port: 80, when: ["{{ false }}"] }]`,
    );
    await settle(op, "app", { n: 1 });
    await op.condition("app", "Big", "False");
    await op.put("app", { n: 6 });
    const big = await op.condition("app", "Big");
    assert.deepEqual([big.reason, big.message], ["OverFive", "It is 6"]);
    await op.put("app", { n: "x" });
    await stalledBy(op, "app", "RenderFailed");
    const { conditions, ...fields } = await statusOf(op);
    assert.deepEqual(fields, { n: 6, empty: {}, observedGeneration: 3 });
    assert.deepEqual(conditions.find(({ type }) => type === "Big"), big);
    await op.assertQuiet();
  });

  const BY_TYPE = { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] };
  for (const [words, list] of [["an atomic list", {}], ["a list that merges by type", BY_TYPE]]) {
    it(`keeps other writers' fields, and their conditions in ${words}`, async () => {
      const op = await running(cluster, GATED, schema({ phase: STRING, theirs: STRING }, { list }));
      await settle(op, "app", { phase: "A" });
      const add = (type) =>
        op.patch("App", "app", [
          { op: "add", path: "/status/theirs", value: "x" },
          { op: "add", path: "/status/conditions/-", value: { type, status: "True" } },
        ], { subresource: "status" });
      await add("Early");
      await op.assertQuiet();
      op.proxy.before({ subresource: "status" }, () => add("Racing"), { times: 1 });
      await op.put("app", { held: true });
      await op.condition("app", "Reconciling");
      await settle(op, "app", { held: false });
      assert.deepEqual(await typesOf(op), ["Early", "Racing", "Ready"]);
      const { theirs, phase } = await statusOf(op);
      assert.deepEqual([theirs, phase], ["x", undefined]);
      await op.assertQuiet();
    });
  }

  it("loses the fields and conditions that the Katalog drops", async () => {
    const op = await running(
      cluster,
      `${GATED}\n      conditions: [{ type: Old, when: ["{{ true }}"] }]`,
      schema({ phase: STRING }, { list: BY_TYPE }),
    );
    await settle(op, "app", { phase: "A" });
    assert.deepEqual(await typesOf(op), ["Old", "Ready"]);
    await op.restart(GATED);
    await eventually(async () => assert.deepEqual(await typesOf(op), ["Ready"]));
    await op.restart("operatorBox: { onCreate: { configMaps: [{}] } }");
    await op.until("App", "app", ({ status }) => !status.phase);
  });

  it("moves lastTransitionTime only when a condition's status changes", async () => {
    const op = await running(cluster, GATED);
    await settle(op, "app");
    const old = "2001-01-01T00:00:00Z";
    await op.patch("App", "app", [{ op: "replace", path: "/status/conditions/0/lastTransitionTime", value: old }], {
      subresource: "status",
    });
    await op.put("app", { phase: "B" });
    assert.equal((await op.ready("app")).lastTransitionTime, old);
    await op.put("app", { held: true });
    assert.ok((await op.condition("app", "Ready", "False")).lastTransitionTime > old);
  });

  it("is cut down to what the schema holds, with an Event for a stall that it can't show", async () => {
    const op = await running(cluster, GATED, { crd: { status: object({ phase: { ...STRING, enum: ["A"] } }) } });
    await op.put("app", { phase: "A" });
    await op.until("App", "app", ({ status }) => assert.deepEqual(status, { phase: "A" }));
    await op.put("app", { phase: "B" });
    assert.match((await waitFor(async () => (await op.events("Refused"))[0])).message, /phase: Unsupported value: "B"/);
    await assertNotSentAgain(op);
    assert.deepEqual(await statusOf(op), { phase: "A" });
  });

  it("keeps the last values and stalls when the schema refuses a new one", async () => {
    const op = await running(cluster, GATED, schema({ phase: { ...STRING, enum: ["A", "C"] } }));
    await settle(op, "app", { phase: "A" });
    await op.put("app", { phase: "B" });
    assert.match((await stalledBy(op, "app", "Refused")).message, /^Cannot write the status: .*phase/);
    await assertNotSentAgain(op);
    assert.equal((await statusOf(op)).phase, "A");
    await settle(op, "app", { phase: "C" });
    assert.deepEqual(await typesOf(op), ["Ready"]);
  });

  for (const [allowed, written] of [["Ready", ["Ready"]], ["Available", undefined]]) {
    it(`still gets its fields where the schema allows only the condition ${allowed}`, async () => {
      const op = await running(
        cluster,
        GATED,
        schema({ phase: STRING }, { item: { type: { ...STRING, enum: [allowed] } } }),
      );
      await op.put("app", { phase: "A", held: true });
      const cr = await op.until("App", "app", ({ status }) => status?.phase === "A");
      assert.deepEqual(cr.status.conditions?.map(({ type }) => type), written);
      assert.notEqual(condition(cr, "Ready")?.status, "True");
      await waitFor(async () => (await op.events("Refused"))[0]);
      await assertNotSentAgain(op);
      assert.equal(op.report().state, "healthy");
    });
  }

  it("isn't written again because the schema adds defaults to it", async () => {
    const item = { severity: { ...STRING, default: "Info" } };
    const op = await running(cluster, GATED, schema({ phase: { ...STRING, default: "New" } }, { item }));
    await settle(op, "app");
    await op.restart(GATED);
    await op.resyncs();
    assert.equal(op.proxy.writes({ subresource: "status" }).length, 1);
  });

  it("isn't written without the subresource, and the log says so", async () => {
    const op = await running(cluster, GATED, { crd: { subresource: false } });
    await op.put("app", { phase: "A" });
    await op.until("ConfigMap", "app-config");
    await op.assertQuiet();
    const { status, metadata } = await op.get("App", "app");
    assert.deepEqual([status, metadata.generation], [undefined, 1]);
    assert.ok(op.log.records.some(({ level, message }) => level === "warn" && /status/.test(message)));
  });
});
