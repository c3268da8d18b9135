import assert from "node:assert/strict";
import { it } from "node:test";
import { resume } from "../../src/rollout/commands.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition } from "../support/operator.ts";
import { body, useFleet } from "./support.ts";

const cluster = await useCluster();

it("a fight under the old revision doesn't stall the one that ends it", async () => {
  const fleet = await useFleet(cluster, 1);
  const { op } = fleet;
  await fleet.command((state) => ({ ...state, paused: true }));
  await fleet.run(body("v1").replace("readyWhen:", "ignore: [data.value]\n        readyWhen:"));
  await eventually(async () => {
    await op.patch("ConfigMap", "app-00", { data: { value: "theirs" } });
    assert.equal(condition(await op.get("App", "app-00"), "Stalled")?.reason, "FieldContested");
  });
  await fleet.command(resume);
  await fleet.reaches({ phase: "complete", revision: 2 });
  assert.deepEqual(await fleet.notReady(), []);
});
