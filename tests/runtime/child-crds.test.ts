import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { inState, removeCrd, withPart } from "./support.ts";

const cluster = await useCluster();

describe("a child's CRD", () => {
  it("is waited for, or skipped if optional, whenever it is missing", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd(), op.crd("Easy")]);
    await op.start([withPart(op), withPart(op, true, "Easy")]);
    await op.put("web", { value: "a" });
    await op.put("easy", { value: "a" }, { kind: "Easy" });
    for (const isLast of [false, true]) {
      await op.ready("easy", "Easy");
      await eventually(async () => assert.match((await op.condition("web", "Reconciling")).message, /to be installed/));
      for (const name of ["app", "easy"]) await inState(op, name, "healthy");
      await op.crd("Part");
      for (const name of ["web", "easy"]) {
        await op.until("Part", name);
        await op.patch("Part", name, { spec: { value: "drift" } });
        await op.until("Part", name, ({ spec }) => spec.value === "a");
      }
      await op.ready("web");
      if (isLast) break;
      await removeCrd(op, "Part");
      await eventually(() => op.proxy.openWatches({ resource: "parts" }).length === 0);
    }
  });
});
