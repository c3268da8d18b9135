import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { rolloutIn } from "../../src/metadata/rollout.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compile, condition, katalogOf, useOperator } from "../support/operator.ts";
import { body, useFleet } from "./support.ts";

const cluster = await useCluster();

describe("a CR that a rollout hasn't reached", () => {
  it("keeps the default of a field that the schema has dropped", async () => {
    const op = await useOperator(cluster);
    async function run(fields, child, rollout) {
      const more = `schema: { spec: { suffix: string${fields} } }`;
      const entry = op.entry(body("v1", { child, more, rollout }), "App", { resync: "0" });
      await op.stop();
      await op.install((await compile(katalogOf(entry))).katalog.entries[0].crd);
      return () => op.start(entry, { inWaves: true });
    }
    const child = `- { name: extra, when: [{ field: spec.extra, equals: true }], data: { a: "{{ .spec.suffix }}" } }`;
    await (await run(", extra: boolean = true", child))();
    await op.put("app", { suffix: "" });
    await op.until("ConfigMap", "extra");

    const start = await run("", "", { paused: true });
    await op.until("App", "app", ({ spec }) => !spec.extra);
    await start();
    await op.put("app", { suffix: "!" });
    await op.ready("app");
    assert.deepEqual((await op.get("ConfigMap", "extra"))?.data, { a: "!" });
  });

  it("isn't hidden from its readers by a newer rule", async () => {
    const fleet = await useFleet(cluster, 2);
    const { op } = fleet;
    await op.crd("Reader");
    const reads = `
      operatorBox:
        cross: [{ crd: app, as: app, selector: { name: "{{ .metadata.name }}" } }]
        status: { fields: [{ path: seen, value: "{{ .cross.app.metadata.name }}" }] }`;
    const denying = body("v1", { more: "validation: { rules: [{ field: spec.suffix, equals: other }] }" });
    await op.stop();
    await op.put("app-01", {}, { kind: "Reader" });
    // The reader must wait to learn which revision the CR is on.
    const release = op.proxy.hang({ verb: "get", resource: "secrets", name: /^orkestra-rollout-apps/ });
    await op.start([fleet.entry(denying), op.entry(reads, "Reader", { resync: "0" })], { inWaves: true });
    await eventually(() => op.proxy.openWatches({ resource: "readers" }).length > 0);
    await eventually(() => op.report("reader").workersActive + op.report("reader").totalReconciles > 0);
    release();
    await fleet.reaches({ phase: "halted" });
    const reader = await op.until("Reader", "app-01", (cr) => !!condition(cr, "Ready"));
    assert.equal(reader.status.seen, "app-01");
  });

  it("is not reconciled over and over while it is being deleted from a revision that is lost", async () => {
    const fleet = await useFleet(cluster, 2);
    const { op } = fleet;
    const [{ metadata: { name, namespace } }] = await fleet.secrets();
    await op.stop();
    await op.patch("App", "app-01", { metadata: { finalizers: ["example.com/theirs"] } });
    await op.delete("App", "app-01");
    await op.delete("Secret", name, { namespace });
    await fleet.run(body("refuse"));
    await fleet.reaches({ phase: "halted" });
    await eventually(() => assert.deepEqual([op.report().queueDepth, op.report().workersActive], [0, 0]));
    assert.ok(op.report().totalReconciles < 20);
  });
});

describe("a wave", () => {
  it("halts in time though every reconcile loses a race", async () => {
    const fleet = await useFleet(cluster, 2);
    fleet.op.proxy.answer({ verb: "patch", resource: "configmaps" }, 409, { reason: "Conflict" });
    await fleet.run(body("v2", { rollout: { timeout: "50ms" } }));
    const { failure } = await fleet.reaches({ phase: "halted", updated: 1 });
    assert.equal(failure.reason, "NotReconciled");
  });

  it("tells of its halt though the answer to that write was lost", async () => {
    const fleet = await useFleet(cluster, 2);
    const isHalt = ({ verb, resource, body }) =>
      verb === "patch" && resource === "controllerrevisions" && JSON.stringify(body).includes("halted");
    fleet.op.proxy.resetMidReply(isHalt, { times: 1 });
    await fleet.run(body("refuse"));
    await eventually(async () => assert.equal((await fleet.op.events("RolloutHalted")).length, 1));
  });
});

describe("a change to the status that an entry reads", () => {
  it("counts only if a child follows from it, and needs approval if one goes", async () => {
    const child =
      `- { name: "{{ .metadata.name }}-x", when: [{ field: status.mode, notEquals: none }], data: { a: b } }`;
    const rule = "validation: { rules: [{ field: spec.suffix, notEquals: x }] }";
    const inMode = (mode) =>
      body("v1", { child, more: `  status: { fields: [{ path: mode, value: ${mode} }] }\n${rule}` });
    const fleet = await useFleet(cluster, 6, { first: inMode("one") });
    await fleet.op.put("denied", { suffix: "x" });
    await fleet.op.condition("denied", "Stalled");
    await fleet.run(inMode("two"));
    await fleet.reaches({ phase: "complete", revision: 2 });
    assert.deepEqual(fleet.waves(), []);
    await fleet.run(inMode("none"));
    const { deletions } = await fleet.reaches({ phase: "awaitingApproval", updated: 0 });
    assert.deepEqual(deletions.kinds, { ConfigMap: 6 });
  });
});

describe("approval", () => {
  it("isn't skipped while the API server fails to say what would be recreated", async () => {
    const sealed = (value) =>
      `    resources:\n      - recreate: true\n        manifest: { apiVersion: v1, kind: Secret, immutable: true, ` +
      `metadata: { name: "{{ .metadata.name }}" }, stringData: { a: ${value} } }`;
    const fleet = await useFleet(cluster, 6, { first: body("v1", { more: sealed("a") }) });
    const { proxy } = fleet.op;
    const isDryRun = ({ verb, query }) => verb === "patch" && !!query.dryRun;
    const recover = proxy.answer(isDryRun, 500);
    await fleet.run(body("v1", { more: sealed("b") }));
    await eventually(() => fleet.op.report().lastError || fleet.waves().length > 0);
    recover();
    assert.deepEqual(fleet.waves(), []);
    await fleet.reaches({ phase: "awaitingApproval", updated: 0 });
  });

  it("is needed where the replacement's name waits for another new child", async () => {
    const fleet = await useFleet(cluster, 6, {
      first: body("v1", { child: `- { name: "{{ .metadata.name }}-old", data: { a: b } }` }),
    });
    const child = `- { id: seed, name: "{{ .metadata.name }}-seed", data: { a: b } }
      - { name: "x-{{ .children.seed.metadata.uid }}", data: { a: b } }`;
    await fleet.run(body("v1", { child }));
    const { deletions } = await fleet.reaches({ phase: "awaitingApproval", updated: 0 });
    assert.deepEqual(deletions.kinds, { ConfigMap: 6 });
  });
});

describe("a CR that its author breaks once it has been Ready on the new revision", () => {
  it("doesn't halt the rollout under the next leader either", async () => {
    const child = `- { name: "{{ .metadata.name }}-x", data: { "key{{ .spec.suffix }}": a } }`;
    const fleet = await useFleet(cluster, 3, { first: body("v1", { child }) });
    await fleet.run(body("v2", { child, rollout: { soak: "1h" } }));
    await fleet.reaches({ phase: "soaking", updated: 1 });
    await fleet.op.put("app-00", { suffix: " is invalid" });
    await fleet.op.until("App", "app-00", (cr) => condition(cr, "Stalled")?.status === "True");
    await eventually(async () => rolloutIn(await fleet.stateObject()).excused.size === 1);

    await fleet.run(body("v2", { child }));
    await fleet.reaches({ phase: "complete", revision: 2, total: 3 });
    assert.deepEqual(await fleet.notReady(), ["app-00"]);
  });
});
