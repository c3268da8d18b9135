import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { operate } from "../reconcile/children-support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition } from "../support/operator.ts";
import { assertAtMost } from "./support.ts";

const cluster = await useCluster();

describe("watch events that come 5 s late", () => {
  it("cause one Job and one password, and the status never goes backwards", async () => {
    const op = await operate(cluster, {
      onReconcile: {
        jobs: [{ name: "migrate", image: "migrate" }],
        secrets: [{ name: "login", once: true, data: { password: "{{ randAlphaNum 32 }}" } }],
      },
    });
    await eventually(() => op.proxy.openWatches({ resource: "apps" }).length > 0);
    op.proxy.delayWatchEvents({}, 5000);
    await op.put("a");
    const { data } = await op.until("Secret", "login");
    await op.put("a", { edited: true });
    await op.ready("a");
    // Its event comes after those of all the writes so far.
    await op.apply({ kind: "App", metadata: { name: "a" }, spec: { edited: "again" } });
    await op.ready("a");
    await op.assertQuiet();

    assert.deepEqual(
      ["jobs", "secrets"].map((resource) => op.proxy.writes({ resource, namespace: op.namespace }).length),
      [1, 1],
    );
    assert.deepEqual((await op.get("Secret", "login")).data, data);
    const steps = op.proxy.writes({ subresource: "status", status: 200 }).map(({ body }) => condition(body, "Ready"))
      .map(({ observedGeneration, status }) => `${observedGeneration} ${status}`);
    assert.deepEqual(steps, steps.toSorted());
    assert.equal(steps.at(-1), "3 True");
    assertAtMost(op.proxy.writes({ resource: "apps" }), 25);
  });
});
