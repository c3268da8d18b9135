import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { configMap, hasValue, inState } from "./support.ts";

const cluster = await useCluster();
const SLOW_RETRIES = "queue: { backoff: { initial: 1h, max: 1h } }";

async function converged() {
  const op = await useOperator(cluster);
  await op.crd();
  await op.start(op.entry(configMap(), "App", { resync: "0" }));
  await Promise.all(["web", "doomed"].map((name) => op.put(name, { value: "a" }).then(() => op.ready(name))));
  op.proxy.requests.length = 0;
  return op;
}

async function assertFollowsChanges(op, value) {
  await op.put("web", { value });
  await hasValue(op, "web", value);
  await op.patch("ConfigMap", "web", { data: { value: "drift" } });
  await hasValue(op, "web", value);
  await inState(op, "app", "healthy");
}

describe("a fault in the watches", () => {
  const expiries = {
    "an event": (proxy) => proxy.injectWatchError({}),
    "a status": (proxy) => {
      for (const resource of ["apps", "configmaps", "controllerrevisions"]) {
        proxy.answer({ verb: "watch", resource }, 410, { times: 1 });
      }
      proxy.endWatches({});
    },
  };
  for (const [form, expire] of Object.entries(expiries)) {
    it(`410 as ${form} costs one relist, and deletions in the gap are seen`, async () => {
      const op = await converged();
      const resume = op.proxy.delayWatchEvents({});
      await op.patch("App", "doomed", { metadata: { finalizers: null } });
      await op.delete("App", "doomed");
      await op.delete("ConfigMap", "web");
      expire(op.proxy);
      resume();
      await hasValue(op, "web", "a");
      await eventually(() => op.report().resourceCount === 1);
      await assertFollowsChanges(op, "b");
      assert.deepEqual(op.proxy.matching({ verb: "list" }).map(({ resource }) => resource).sort(), [
        "apps",
        "configmaps",
        "controllerrevisions",
      ]);
    });
  }

  const faults = {
    "a reset in a reply": (proxy, match) => proxy.resetMidReply(match, { times: 1 }),
    "a 500": (proxy, match) => proxy.answer(match, 500, { times: 1 }),
    "a 429": (proxy, match) => proxy.answer(match, 429, { times: 1, headers: { "retry-after": "1" } }),
  };
  for (const [fault, inject] of Object.entries(faults)) {
    it(`${fault} to a list, a watch and a write, with every watch closed, passes without a storm`, async () => {
      const op = await converged();
      inject(op.proxy, { verb: "list", resource: "apps" });
      inject(op.proxy, { verb: "watch", resource: "configmaps" });
      inject(op.proxy, { verb: "patch", resource: "configmaps" });
      op.proxy.injectWatchError({ resource: "apps" });
      op.proxy.endWatches({});
      await assertFollowsChanges(op, "b");
      assert.ok(op.proxy.matching({ verb: ["list", "watch"] }).length <= 8);
      assert.deepEqual(op.proxy.writes({ name: "doomed" }), []);
    });
  }

  it("from RBAC degrades only the entry that needs the kind, names the rule, and ends with the grant", async () => {
    const home = await cluster.namespace("rbac");
    await cluster.kubectl(["create", "serviceaccount", "ork", "-n", home]);
    const token = (await cluster.kubectl(["create", "token", "ork", "-n", home])).stdout.trim();
    const op = await useOperator(cluster, { token });
    await Promise.all([op.crd(), op.crd("Other")]);
    const grant = (...resources) =>
      op.apply({
        kind: "Role",
        metadata: { name: "ork" },
        rules: [{ apiGroups: [op.group, "events.k8s.io"], resources: ["*"], verbs: ["*"] }, {
          apiGroups: [""],
          resources,
          verbs: ["*"],
        }],
      });
    await grant("services");
    await op.apply({
      kind: "RoleBinding",
      metadata: { name: "ork" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "ork" },
      subjects: [{ kind: "ServiceAccount", name: "ork", namespace: home }],
    });
    await op.put("web", { value: "a" });
    await op.put("other", {}, { kind: "Other" });
    await op.start([
      op.entry(`${SLOW_RETRIES}\n${configMap()}`),
      op.entry(`operatorBox: { onCreate: { services: [{ port: "80" }] } }`, "Other"),
    ], { namespaces: [op.namespace] });
    const rule = /cannot list resource "configmaps" in API group ""/;
    await inState(op, "app", "degraded", rule);
    assert.match((await op.condition("web", "Ready", "False")).message, rule);
    await op.ready("other", "Other");
    assert.equal(op.report("other").state, "healthy");

    await grant("services", "configmaps");
    await op.ready("web");
    await inState(op, "app", "healthy");
  });
});
