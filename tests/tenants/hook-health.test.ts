import assert from "node:assert/strict";
import { it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { scriptedHook, serving, settle } from "./support.ts";

const cluster = await useCluster();

it("an entry is degraded while its hooks' threads are in trouble, though its calls succeed", async () => {
  const hook = { ...scriptedHook({ next: {} }).hooksFor(), problem: () => "A thread is stuck" };
  const op = await serving(cluster, { operatorBox: { onReconcile: {} } }, { hooksFor: () => hook });
  await settle(op, "app");
  assert.deepEqual([op.report().state, op.report().reason], ["degraded", "A thread is stuck"]);
  hook.problem = () => undefined;
  assert.equal(op.report().state, "healthy");
});
