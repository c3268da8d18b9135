import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { FailureMessages } from "../../src/reconcile/memory/failure-messages.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition, useOperator } from "../support/operator.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const cluster = await useCluster();

describe("a failure whose text varies", () => {
  it("is written twice, and then only for a new generation, a minute's passing or a recovery", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    let [calls, skippedMs] = [0, 0];
    let problem = () => `Request ${calls} failed`;
    const hooks = {
      reconcile: () => (calls++, problem ? Promise.reject(new Error(problem())) : Promise.resolve({})),
      close: async () => {},
    };
    const clock = { ...systemClock, now: () => systemClock.now() + skippedMs };
    await op.start(op.entry("queue: { backoff: { initial: 1ms, max: 5ms } }"), { clock, hooksFor: () => hooks });
    const statusWrites = () => op.proxy.requests.filter(({ path }) => path.includes("/app/status")).length;
    const logLines = () => op.log.records.filter(({ message }) => /Request \d+ failed/.test(message)).length;

    await op.put("app");
    await eventually(() => calls > 30);
    // Each is logged as a warning about the CR, and as an error of the entry's.
    assert.deepEqual([statusWrites(), logLines()], [2, 4]);
    await eventually(async () => assert.equal((await op.events("ReconcileFailed")).length, 2));

    await op.put("app", { another: "spec" });
    assert.doesNotMatch((await op.condition("app", "Ready", "False")).message, /Request [12] failed/);
    const before = calls;
    await eventually(() => calls > before + 5);
    problem = () => "The last word";
    skippedMs = 60_000;
    await op.until("App", "app", (cr) => condition(cr, "Ready").message === "The last word");

    problem = undefined;
    await op.ready("app");
  });

  it("has its CR looked at again when the next wording is due, unless the reason or the CR changes", async () => {
    const clock = new VirtualClock();
    const waits = [];
    const cr = { metadata: {} };
    const messages = new FailureMessages(clock);
    function tell(message, reason = "Refused") {
      const told = messages.limit(cr, "work", { reason, message, stalled: true });
      if (told.recheckMs) waits.push(told.recheckMs);
      return told;
    }
    assert.deepEqual(["a", "b", "c"].map((message) => tell(message).message), ["a", "b", "b"]);
    await clock.advance(45_000);
    assert.deepEqual([tell("d").message, waits], ["b", [60_000, 15_000]]);
    await clock.advance(15_000);
    assert.deepEqual([tell("e").message, tell("f").message], ["e", "e"]);
    assert.deepEqual(["g", "h", "i"].map((message) => tell(message, "Conflict").message), ["g", "h", "h"]);
    cr.metadata.labels = { edited: "yes" };
    assert.equal(tell("j", "Conflict").message, "j");
  });
});
