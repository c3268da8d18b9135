import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { configMap, gate, hasValue, inState, putMany } from "./support.ts";

const cluster = await useCluster();

async function twoEntries(settings, options?) {
  const op = await useOperator(cluster);
  await Promise.all([op.crd(), op.crd("Other")]);
  const entries = [op.entry(`${settings}\n${configMap()}`, "App", { resync: "0" }), op.entry(configMap(), "Other")];
  await op.start(entries, options);
  await inState(op, "app", "healthy");
  return op;
}

async function assertOtherWorks(op) {
  await op.put("other", { value: "b" }, { kind: "Other" });
  await op.ready("other", "Other");
  assert.deepEqual([op.report("other").state, op.report("other").errorRate], ["healthy", 0]);
}

async function metric(op, name, labels = "", kind = "App") {
  const series = `${name}{crd="${op.group}/v1, Kind=${kind}"${labels}} `;
  const { text } = await op.runtime.metrics();
  return Number(text.split("\n").find((line) => line.startsWith(series)).slice(series.length));
}

describe("one entry's trouble", () => {
  it("is its own when it hangs with a backlog past maxDepth, and no work is lost", async () => {
    const { open, intercept } = gate("app");
    const op = await twoEntries("workers: 2\nqueue: { maxDepth: 3 }", { intercept });
    assert.equal(await metric(op, "controller_reconcile_duration_seconds_count"), 0);
    await putMany(op, 8);
    await inState(op, "app", "degraded", /holds 6 keys, past its maxDepth of 3/);
    await assertOtherWorks(op);
    const gauges = (kind) =>
      Promise.all(
        ["queue_depth", "workers_active", "resource_count"].map((name) => metric(op, `controller_${name}`, "", kind)),
      );
    assert.deepEqual(await gauges("App"), [6, 2, 8]);
    await eventually(async () => assert.deepEqual(await gauges("Other"), [0, 0, 1]));

    open();
    for (let index = 0; index < 8; index++) await hasValue(op, `cr-${index}`, "a");
    await inState(op, "app", "healthy");
    await eventually(async () => assert.deepEqual(await gauges("App"), [0, 0, 8]));
  });

  it("is its own when it throws, and ends with a success or with the failing CR", async () => {
    const counts = { success: 0, error: 0 };
    const reasons = [];
    const intercept = ({ crd, object }, next) => {
      if (crd !== "app") return next();
      if (object?.spec.value !== "bad") return next().finally(() => counts.success++);
      reasons.push(op.report("app").state);
      counts.error++;
      throw new Error("Boom");
    };
    const op = await twoEntries("queue: { failureThreshold: 3 }", { intercept });
    await op.put("web", { value: "bad" });
    await inState(op, "app", "degraded", /in a row have failed. The last: \S+\/web: Boom/);
    await assertOtherWorks(op);
    await eventually(() => assert.deepEqual(reasons.slice(0, 4), ["healthy", "healthy", "healthy", "degraded"]));
    await op.delete("App", "web");
    await inState(op, "app", "healthy");

    await op.put("web", { value: "bad" });
    await inState(op, "app", "degraded");
    await op.put("web", { value: "good" });
    await op.ready("web");
    await inState(op, "app", "healthy");
    await op.stop();
    const total = counts.success + counts.error;
    assert.equal(await metric(op, "controller_reconcile_total", `,result="error"`), counts.error);
    assert.equal(await metric(op, "controller_reconcile_total", `,result="success"`), counts.success);
    assert.equal(await metric(op, "controller_reconcile_duration_seconds_count"), total);
    assert.ok(await metric(op, "controller_reconcile_duration_seconds_sum") > 0);
    assert.equal(op.report("app").errorRate, counts.error / total);
  });

  it("never has more reconciles than workers, or two for one key", async () => {
    const active = [];
    const seen = [];
    const { open, intercept: hold } = gate("app");
    const intercept = (call, next) => {
      active.push(call.key);
      seen.push([...active]);
      return hold(call, next).finally(() => active.splice(active.indexOf(call.key), 1));
    };
    const op = await twoEntries("workers: 3", { intercept });
    for (const value of ["x", "y", "z"]) await op.put("busy", { value });
    await putMany(op, 6);
    await eventually(() => op.report("app").queueDepth === 4);
    open();
    await hasValue(op, "busy", "z");
    await op.ready("cr-5");
    assert.equal(Math.max(...seen.map((keys) => keys.length)), 3);
    assert.deepEqual(seen.filter((keys) => new Set(keys).size < keys.length), []);
  });

  it("is its own when its rate limit is spent", async () => {
    const op = await twoEntries("queue: { rateLimit: { qps: 0.001, burst: 2 } }");
    await putMany(op, 5);
    await assertOtherWorks(op);
    await eventually(() => op.report("app").totalReconciles === 2 && op.report("app").queueDepth >= 3);
    await op.stop();
    assert.equal(op.report("app").totalReconciles, 2);
  });

  it("counts a missing namespace that has the CR's name as a failure", async () => {
    const op = await twoEntries("");
    op.proxy.answer({ verb: "patch", resource: "apps" }, 404, { message: `namespaces "web" not found` });
    await op.put("web", { value: "a" });
    await inState(op, "app", "degraded", /namespaces "web" not found/);
  });

  it("keeps to its backoff when its own status writes come back", async () => {
    const op = await twoEntries("queue: { backoff: { initial: 1h, max: 1h } }");
    const apply = { verb: "patch", resource: "configmaps", name: "web" };
    // Many failures differ each time, by a request id or a port.
    op.proxy.before(apply, () => op.proxy.answer(apply, 500, { times: 1, message: `Failure ${crypto.randomUUID()}` }));
    await op.put("web", { value: "a" });
    await op.condition("web", "Ready", "False");
    await assertOtherWorks(op);
    const tries = op.proxy.matching(apply).length;
    const { totalReconciles } = op.report("other");
    await eventually(() => op.report("other").totalReconciles >= totalReconciles + 4);
    assert.equal(op.proxy.matching(apply).length, tries);
  });
});
