import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { hasValue } from "../runtime/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { assertAtMost, assertFollowsChanges, converged } from "./support.ts";

const cluster = await useCluster();

async function leaveIdle(op) {
  op.proxy.requests.length = 0;
  // The time has to be real: what could go wrong is in the sockets, which no fake clock reaches.
  await delay(90_000);
  await op.put("late", { value: "b" });
  await hasValue(op, "late", "b");
  await assertFollowsChanges(op, "b");
  assertAtMost(op.proxy.matching({ verb: ["list", "watch"], resource: ["apps", "configmaps"] }), 0);
}

async function swallowEverything(op) {
  op.proxy.requests.length = 0;
  const restore = op.proxy.blackHole();
  await op.put("unseen", { value: "b" });
  await eventually(() => assert.equal(op.report().state, "degraded"), { timeoutMs: 45_000 });
  assert.match(op.report().reason, /went silent|no answer/);
  assert.equal(await op.get("ConfigMap", "unseen"), undefined);

  // Long enough for new connections to be swallowed as well.
  await eventually(() => assert.match(op.report().reason, /no answer/));
  restore();
  await hasValue(op, "unseen", "b");
  await assertFollowsChanges(op, "b");
  assert.ok(op.proxy.connectionCount() <= 8, `${op.proxy.connectionCount()} connections`);
  assertAtMost(op.proxy.matching({ verb: ["list", "watch"], resource: ["apps", "configmaps"] }), 6);
  assert.deepEqual(op.proxy.matching({ verb: "list" }).filter(({ query }) => query.limit !== "1"), []);
}

describe("a silent connection", () => {
  // One test, so that the two waits overlap.
  it("keeps its watches through 90 idle seconds, and is replaced within 45 if it is dead", async () => {
    const [idle, cutOff] = await Promise.all([converged(cluster), converged(cluster)]);
    await Promise.all([leaveIdle(idle), swallowEverything(cutOff)]);
  });
});
