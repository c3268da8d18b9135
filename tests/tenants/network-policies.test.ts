import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { diagnose, object, renderer } from "../render/rendering.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { NAME, serving, settle } from "./support.ts";

const cluster = await useCluster();

function selectorText({ matchLabels = {}, matchExpressions = [] }) {
  return [
    ...Object.entries(matchLabels).map((pair) => pair.join("=")),
    ...matchExpressions.map(({ key, values }) => `${key} in (${values})`),
  ].join(",");
}

describe("a network policy without podSelector", () => {
  it("selects every pod of its CR and no other, and no Service gains a Job", async () => {
    const pod = { containers: [{ name: "c", image: "x" }] };
    const op = await serving(cluster, {
      operatorBox: {
        onReconcile: {
          networkPolicies: [{ policyTypes: ["Ingress"] }],
          deployments: [{ name: `${NAME}-web`, image: "x" }],
          services: [{ port: 80 }],
          jobs: [{ image: "x" }],
          resources: [{ manifest: { apiVersion: "v1", kind: "Pod", metadata: { name: `${NAME}-raw` }, spec: pod } }],
        },
      },
    });
    await Promise.all([settle(op, "a"), settle(op, "b")]);
    const selected = async (selector) =>
      (await op.client.list(await op.resourceOf("Pod"), {
        namespace: op.namespace,
        labelSelector: selectorText(selector),
      }))
        .items.map(({ metadata }) => metadata.name.slice(0, 5)).sort();
    const [policy, service] = [await op.get("NetworkPolicy", "a-netpol"), await op.get("Service", "a-svc")];
    await eventually(async () =>
      assert.deepEqual(await selected(policy.spec.podSelector), ["a-job", "a-raw", "a-web"])
    );
    assert.deepEqual(await selected({ matchLabels: service.spec.selector }), ["a-web"]);
  });

  const selectorOf = ({ manifests }) => manifests.find(({ kind }) => kind === "NetworkPolicy").spec.podSelector;

  it("does so as a manifest too, and keeps a selector that is written", async () => {
    const run = (spec) =>
      renderer(`onReconcile:
  deployments: [{ image: x }]
  custom: [{ apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: { name: p }, spec: ${spec} }]`);
    const rendering = (await run("{}"))();
    assert.deepEqual(Object.keys(selectorOf(rendering).matchLabels), ["orkestra.orkspace.io/instance"]);
    assert.deepEqual(selectorOf((await run("{ podSelector: {} }"))()), {});
  });

  it("selects all pods only in a namespace that the CR made", async () => {
    const run = await renderer(`onReconcile:
  namespaces: [{ name: team, adopt: true, when: ["{{ .spec.own }}"] }]
  networkPolicies: [{ namespace: team }]`);
    const adopted = object("Namespace", "team", {}, { labels: { "orkestra.orkspace.io/adopted": "true" } });
    assert.deepEqual(selectorOf(run({ own: true })), {});
    assert.ok(selectorOf(run({ own: false })).matchLabels);
    assert.ok(selectorOf(run({ own: true }, { observed: [adopted] })).matchLabels);
  });

  it("leaves the pods of an entry without one as they are", async () => {
    const { first } = (await renderer("onReconcile: { jobs: [{ image: x }] }"))();
    assert.deepEqual(first.spec.template.metadata.labels, {});
  });

  it("draws a warning where the entry has no pods", async () => {
    assert.match((await diagnose("onReconcile: { networkPolicies: [{}] }"))[0].message, /the entry declares none/);
    assert.deepEqual(await diagnose("onReconcile: { networkPolicies: [{ podSelector: {} }] }"), []);
  });
});
