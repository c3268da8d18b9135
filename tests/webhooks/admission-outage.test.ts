import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { useOperator } from "../support/operator.ts";
import { dryRun, untilRefused, useAdmission } from "./admission-support.ts";

const cluster = await useCluster();
const OWNER = "orkestra.orkspace.io/owner";

describe("admission and a broken runtime", () => {
  it("never holds up bookkeeping or a deletion", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const rules = `
      mutation: { rules: [{ field: spec.size, default: 1 }] }
      validation: { rules: [{ field: spec.replicas, max: 10 }] }`;
    const hooks = await useAdmission(op, op.entry(rules), { cluster });
    const old = await op.put("a", { replicas: 12 });
    const { metadata: { uid } } = await op.apply({ kind: "ConfigMap", metadata: { name: "parent" } });
    await hooks.start();
    await untilRefused(() => dryRun(op, { kind: "App", spec: { replicas: 12 } }), /at most 10/);
    hooks.goDown();

    async function isAllowedDirectly(object) {
      const request = { uid: "1", operation: "UPDATE", object, oldObject: old };
      const review = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
      const { response: { patch } } = await hooks.admission.review("/mutate", review);
      return (await hooks.admission.review("/validate", review)).response.allowed && !patch;
    }
    const reference = { apiVersion: "v1", kind: "ConfigMap", name: "parent", uid, controller: true };
    for (const metadata of [{ labels: { a: "b" } }, { annotations: { a: "b" } }, { ownerReferences: [reference] }]) {
      await assert.rejects(op.patch("App", "a", { metadata }), /failed calling webhook/);
      assert.equal(await isAllowedDirectly({ ...old, metadata: { ...old.metadata, ...metadata } }), false);
    }
    for (const spec of [{ replicas: 1 }, null]) {
      await assert.rejects(op.patch("App", "a", { spec }), /failed calling webhook/);
    }
    for (
      const metadata of [
        {},
        { finalizers: [op.finalizer] },
        { annotations: { [`orkestra.orkspace.io/state-${op.instance}`]: "{}" } },
        { labels: { [OWNER]: "x" }, annotations: { [OWNER]: "x" }, ownerReferences: [reference] },
        { labels: null, annotations: null, ownerReferences: null },
        { managedFields: [{}] },
      ]
    ) {
      const patched = await op.patch("App", "a", { metadata });
      assert.deepEqual(patched.spec, old.spec);
      assert.ok(await isAllowedDirectly(patched), JSON.stringify(metadata));
    }
    await op.patch("App", "a", { status: { seen: true } }, { subresource: "status" });
    await op.delete("App", "a");
    await op.patch("App", "a", { metadata: { finalizers: null }, spec: { replicas: 13 } });
    await op.gone("App", "a");
  });

  it("fails open for built-in kinds, and exempts its own namespace and kube-system", async () => {
    const op = await useOperator(cluster);
    const ownNamespace = await cluster.namespace("own");
    const entry =
      "name: maps\napiTypes: { kind: ConfigMap }\nvalidation: { rules: [{ field: data.team, exists: true }] }";
    const namespaces = [op.namespace, ownNamespace];
    const hooks = await useAdmission(op, entry, { cluster, namespaces, ownNamespace });
    await hooks.start();
    const tryMap = (namespace) => dryRun(op, { kind: "ConfigMap", metadata: { name: "a", namespace } });
    await untilRefused(() => tryMap(op.namespace), /data.team must/);
    await tryMap(ownNamespace);
    const [{ namespaceSelector }] = (await hooks.stored("/validate")).webhooks;
    assert.deepEqual(namespaceSelector.matchExpressions.map(({ operator, values }) => [operator, values]), [
      ["In", namespaces.toSorted()],
      ["NotIn", ["kube-system", ownNamespace]],
    ]);
    hooks.goDown();
    assert.equal((await tryMap(op.namespace)).metadata.name, "a");
  });
});
