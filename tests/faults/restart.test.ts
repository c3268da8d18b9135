import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { hasValue } from "../runtime/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { ownCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { assertAtMost, assertFollowsChanges, converged, electionIn, untilRenewed } from "./support.ts";

describe("a restart of the API server", () => {
  it("shows in health, and passes with backoff and without rewriting what was converged", async () => {
    const cluster = await ownCluster({ controllers: false });
    const op = await converged(cluster, (op) => ({ election: electionIn(op) })).finally(() => afterTest(cluster.stop));
    await op.put("bystander", { value: "a" });
    await op.ready("bystander");
    op.proxy.requests.length = 0;

    const start = performance.now();
    await Promise.all([cluster.restartApiServer(), eventually(() => op.report().state === "degraded")]);
    await eventually(() => op.put("new", { value: "b" }));
    await hasValue(op, "new", "b");
    await assertFollowsChanges(op, "b");
    await untilRenewed(op);

    // Pauses double from 100 ms to 4 s at the least, and there may be a relist with a new series after it.
    const most = 16 + (performance.now() - start) / 4000;
    for (const resource of ["apps", "configmaps", "leases"]) {
      assertAtMost(op.proxy.matching({ verb: ["list", "watch"], resource }), most);
    }
    assert.deepEqual(op.proxy.writes({ name: "bystander" }), []);
  });
});
