import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { approve, pause, resume, undo } from "../../src/rollout/commands.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { body, useFleet } from "./support.ts";

const cluster = await useCluster();

const EXTRA = `- { name: "{{ .metadata.name }}-extra", data: { extra: "yes" } }`;

function writesSince({ op }, start) {
  return op.proxy.requests.slice(start).filter(({ method, path }) => method !== "GET" && path.includes(op.namespace))
    .map(({ method, path }) => `${method} ${path}`);
}

describe("a changed entry", () => {
  it("reaches 1 CR, 10%, 50% and the rest, and writes no CR for it", async () => {
    const fleet = await useFleet(cluster, 20);
    const start = fleet.op.proxy.requests.length;
    await fleet.run(body("v2"));
    await fleet.reaches({ phase: "complete", revision: 2, total: 20, waves: 4 });
    assert.deepEqual(fleet.waves(), [1, 2, 10, 20]);
    assert.deepEqual(await fleet.having("v2"), fleet.names);
    assert.deepEqual(writesSince(fleet, start).filter((write) => write.includes("/apps/")), []);
  });

  it("is saved for each wave and every 2 s, and not as fast as the server takes it", async () => {
    const fleet = await useFleet(cluster, 100);
    const saves = () => fleet.op.proxy.writes({ resource: "controllerrevisions" }).length;
    const [before, start] = [saves(), performance.now()];
    await fleet.run(body("v2", { rollout: { waves: [1] } }));
    await eventually(() => fleet.waves().length === 2);
    // This causes a step within the wave, whose save must not cause the next.
    const { name, namespace } = (await fleet.stateObject()).metadata;
    await fleet.op.patch("ControllerRevision", name, { metadata: { annotations: { seen: "yes" } } }, { namespace });
    await fleet.reaches({ phase: "complete", revision: 2, total: 100 });
    assert.ok(saves() - before <= 8 + (performance.now() - start) / 2000, `${saves() - before} saves`);
  });

  it("counts only the CRs whose children change, and writes nothing for the others", async () => {
    const fleet = await useFleet(cluster, 4, { labels: (index) => index > 1 ? { extra: "yes" } : {} });
    const start = fleet.op.proxy.requests.length;
    await fleet.run(
      body("v1", { child: EXTRA.replace("{ name", "{ when: [{ field: metadata.labels.extra, exists: true }], name") }),
    );
    await fleet.reaches({ phase: "complete", revision: 2, total: 2 });
    assert.deepEqual(fleet.waves(), [1, 2]);
    assert.deepEqual(writesSince(fleet, start).filter((write) => /app-0[01]/.test(write)), []);
    await fleet.op.patch("App", "app-00", { metadata: { labels: { extra: "yes" } } });
    await fleet.op.until("ConfigMap", "app-00-extra");
  });

  it("halts at a CR that stalls, serves the others from the old revision, and mends the hurt one first", async () => {
    const fleet = await useFleet(cluster, 5, { first: body("v1", { child: EXTRA }) });
    const { op } = fleet;
    await fleet.run(body("refuse"));
    const { failure, message } = await fleet.reaches({ phase: "halted", updated: 1, total: 5 });
    assert.equal(failure.cr, `${op.namespace}/app-00`);
    assert.match(message, /app-00 stalled.*is no key/);
    assert.equal(op.report().state, "degraded");
    await eventually(async () => assert.equal((await op.events("RolloutHalted"))[0].involvedObject.name, "app-00"));

    // Neither process has the first revision on disk.
    await fleet.run(body("refuse"));
    await op.put("app-01", { suffix: "-edited" });
    await op.patch("ConfigMap", "app-02", { data: { value: "drifted" } });
    await op.delete("ConfigMap", "app-03-extra");
    await op.delete("App", "app-04");
    await op.put("a-new", { suffix: "" });
    await op.until("ConfigMap", "app-01", ({ data }) => data.value === "v1-edited");
    await op.until("ConfigMap", "app-02", ({ data }) => data.value === "v1");
    await op.until("ConfigMap", "app-03-extra");
    await op.gone("App", "app-04");
    await op.ready("a-new");
    assert.deepEqual(await fleet.notReady(), ["app-00"]);

    await fleet.run(body("v3", { child: EXTRA, rollout: { soak: "1h" } }));
    await fleet.reaches({ phase: "soaking", revision: 3, updated: 1 });
    assert.deepEqual(await fleet.having("v3"), ["app-00"]);
    assert.equal(op.report().state, "healthy");
  });

  it("halts at a CR that isn't Ready in time, but not at one that was broken before", async () => {
    const fleet = await useFleet(cluster, 3, { first: body("ha").replace("{{ .spec.suffix }}", "{{ .spec.suffix }}") });
    await fleet.op.put("app-00", { suffix: "ng" });
    await fleet.op.condition("app-00", "Ready", "False");
    const child = `- { name: "{{ .metadata.name }}-more", data: { a: b } }`;
    await fleet.run(body("ha", { child }));
    await fleet.reaches({ phase: "complete", revision: 2, total: 3 });

    await fleet.run(body("hang", { child, rollout: { timeout: "200ms" } }));
    const { failure } = await fleet.reaches({ phase: "halted", updated: 1 });
    assert.deepEqual([failure.cause, failure.cr, failure.child], [
      "timeout",
      `${fleet.op.namespace}/app-01`,
      `ConfigMap ${fleet.op.namespace}/app-01`,
    ]);
  });

  it("is undone by itself with onFailure: undo, and stays so through a restart", async () => {
    const fleet = await useFleet(cluster, 3);
    const bad = body("hang", { rollout: { timeout: "100ms", onFailure: "undo" } });
    await fleet.run(bad);
    await fleet.reaches({ phase: "complete", undoneBy: "failure", revision: 2, target: 1, needsAction: true });
    assert.deepEqual(await fleet.having("v1"), fleet.names);
    const start = fleet.op.proxy.requests.length;
    await fleet.run(bad);
    await eventually(() => fleet.op.report().totalReconciles >= 3);
    assert.deepEqual(writesSince(fleet, start).filter((write) => !write.includes("/events")), []);
  });

  it("waits for approval before it deletes from more than 5 CRs", async () => {
    const fleet = await useFleet(cluster, 6, { first: body("v1", { child: EXTRA }) });
    await fleet.run(body("v2"));
    const { deletions } = await fleet.reaches({ phase: "awaitingApproval", updated: 0 });
    assert.deepEqual([deletions.crs, deletions.kinds], [6, { ConfigMap: 6 }]);
    const cr = `${fleet.op.namespace}/app-00`;
    assert.deepEqual(deletions.children[0], { cr, kind: "ConfigMap", name: "app-00-extra", action: "delete" });
    assert.deepEqual(await fleet.having("v1"), fleet.names);
    await fleet.command(approve);
    await fleet.reaches({ phase: "complete", revision: 2 });
    await fleet.op.gone("ConfigMap", "app-05-extra");
  });

  it("asks the API server which children would be recreated, and takes allowDeleting for approval", async () => {
    const sealed = (value) =>
      `    resources:\n      - recreate: true\n        manifest: { apiVersion: v1, kind: Secret, immutable: true, ` +
      `metadata: { name: "{{ .metadata.name }}", labels: { round: ${value[0]} } }, stringData: { a: ${value[1]} } }`;
    const fleet = await useFleet(cluster, 6, { first: body("v1", { more: sealed("aa") }) });
    await fleet.run(body("v1", { more: sealed("ba") }));
    await fleet.reaches({ phase: "complete", revision: 2, total: 6 });
    await fleet.run(body("v1", { more: sealed("bb") }));
    const { deletions } = await fleet.reaches({ phase: "awaitingApproval" });
    assert.deepEqual([deletions.kinds, deletions.children[0].action], [{ Secret: 6 }, "recreate"]);
    await fleet.run(body("v1", { more: sealed("bb"), rollout: { allowDeleting: ["Secret"] } }));
    await fleet.reaches({ phase: "complete", revision: 3 });
    await fleet.op.until("Secret", "app-05", ({ data }) => atob(data.a) === "b");
  });

  it("can be paused ahead, resumed, undone once it is complete, and resumed again", async () => {
    const fleet = await useFleet(cluster, 3);
    await fleet.command(pause);
    await fleet.run(body("v2"));
    await fleet.reaches({ phase: "paused", pausedBy: "command", total: 3, updated: 0 });
    for (const [command, target, value] of [[resume, 2, "v2"], [undo, 1, "v1"], [resume, 2, "v2"]]) {
      await fleet.command(command);
      await fleet.reaches({ phase: "complete", target, needsAction: false });
      assert.deepEqual(await fleet.having(value), fleet.names);
    }
  });

  it("reaches every CR at once with rollout: false, even past a halt", async () => {
    const fleet = await useFleet(cluster, 3);
    await fleet.run(body("hang", { rollout: { timeout: "1ms" } }));
    await fleet.reaches({ phase: "halted" });
    await fleet.run(body("hang", { rollout: false }));
    await eventually(async () => assert.deepEqual(await fleet.having("hang"), fleet.names));
    await fleet.reaches({ phase: "complete", revision: 2 });
  });
});
