import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { useOperator } from "../support/operator.ts";
import { withPart } from "./support.ts";

const cluster = await useCluster();
const NO_RESYNC = { resync: "0" };

function specOf(value) {
  return { spec: { type: "object", properties: { value } } };
}

describe("a running operator", () => {
  it("types status by the entry's new schema", async () => {
    const op = await useOperator(cluster);
    const statusOf = (properties) => ({ status: { type: "object", properties } });
    await op.crd("App", statusOf({ size: { type: "string" } }));
    await op.start(
      op.entry(`operatorBox: { status: { fields: [{ path: size, value: "{{ .spec.value }}" }] } }`, "App", NO_RESYNC),
    );
    await op.put("web", { value: "7" });
    await op.until("App", "web", ({ status }) => status?.size === "7");
    await op.crd("App", statusOf({ size: { type: "integer" } }));
    await op.put("next", { value: "8" });
    await op.until("App", "next", ({ status }) => status?.size === 8);
  });

  it("tries a refused child again when its schema changes", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd(), op.crd("Part", specOf({ type: "integer", maximum: 5 }))]);
    await op.start(withPart(op));
    await op.put("web", { value: "7" });
    assert.match((await op.condition("web", "Stalled")).message, /less than or equal to 5/);
    await op.crd("Part", specOf({ type: "integer" }));
    await op.until("Part", "web", ({ spec }) => spec.value === 7);
  });
});
