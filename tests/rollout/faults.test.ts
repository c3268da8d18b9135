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

it("a passing 403 at the start isn't taken for a lack of permission, which would end the halt", async () => {
  const fleet = await useFleet(cluster, 2);
  const { op } = fleet;
  await fleet.run(body("refuse"));
  await fleet.reaches({ phase: "halted" });
  await op.stop();
  const isList = ({ verb, resource }) => verb === "list" && resource === "controllerrevisions";
  const isLeaders = (request) => isList(request) && request.query.labelSelector.includes("rollout-of");
  const letWatchList = op.proxy.hang((request) => isList(request) && !isLeaders(request));
  op.proxy.answer(isLeaders, 403, { times: 1 });
  await op.put("app-01", { suffix: "!" });
  await fleet.run(body("refuse"));
  await op.until("ConfigMap", "app-01", ({ data }) => data.value === "v1!");
  letWatchList();
});
