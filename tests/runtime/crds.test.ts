import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { isForRollout, useOperator } from "../support/operator.ts";
import { configMap, hasValue, inState, removeCrd } from "./support.ts";

const cluster = await useCluster();
const NO_RESYNC = { resync: "0" };

describe("an entry's CRD", () => {
  it("may be installed late, removed with its CRs, and installed again", async () => {
    const op = await useOperator(cluster);
    await op.start(op.entry(configMap(), "App", NO_RESYNC));
    for (const value of ["first", "second"]) {
      assert.equal((await inState(op, "app", "waiting", /is not installed/)).resourceCount, 0);
      await op.crd();
      await eventually(() => op.put("web", { value }));
      await op.ready("web");
      await hasValue(op, "web", value);
      assert.deepEqual((await op.get("App", "web")).metadata.finalizers, [op.finalizer]);
      await inState(op, "app", "healthy");
      await removeCrd(op, "App");
      await op.gone("ConfigMap", "web");
    }
    await eventually(() => op.proxy.openWatches().every(isForRollout));
  });
});
