import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";

const cluster = await useCluster();
const containers = [{ name: "main", image: "example.invalid/app" }];
const labels = { app: "a" };
const claimSpec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };

function workload(kind, namespace, spec = {}) {
  const template = { metadata: { labels }, spec: { containers, initContainers: [{ name: "init", image: "init" }] } };
  const metadata = { name: "a", namespace };
  return { apiVersion: "apps/v1", kind, metadata, spec: { selector: { matchLabels: labels }, template, ...spec } };
}

function pod(namespace, spec = {}) {
  return { apiVersion: "v1", kind: "Pod", metadata: { name: "a", namespace }, spec: { containers, ...spec } };
}

function statusIs(kind, name, namespace, check) {
  return eventually(async () => check((await cluster.get(kind, name, namespace)).status));
}

describe("the pod simulator", () => {
  it("lets a Deployment and a StatefulSet become ready", async () => {
    const namespace = await cluster.namespace("ready");
    await cluster.apply([
      workload("Deployment", namespace, { replicas: 2 }),
      workload("StatefulSet", namespace, { replicas: 2 }),
    ]);
    await statusIs("deployment", "a", namespace, (status) => status.availableReplicas === 2);
    await statusIs("statefulset", "a", namespace, (status) => status.readyReplicas === 2);
  });

  it("completes Jobs, and fails those that ask for it", async () => {
    const namespace = await cluster.namespace("jobs");
    const job = (name, annotations) => ({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name, namespace },
      spec: { backoffLimit: 0, template: { metadata: { annotations }, spec: { containers, restartPolicy: "Never" } } },
    });
    await cluster.apply([job("good", {}), job("bad", { "sandbox.orkestra.orkspace.io/outcome": "fail" })]);
    await statusIs("job", "good", namespace, ({ conditions }) => conditions.some(({ type }) => type === "Complete"));
    await statusIs("job", "bad", namespace, ({ conditions }) => conditions.some(({ type }) => type === "Failed"));
  });

  it("leaves pods alone while their namespace is manual", async () => {
    const manual = await cluster.namespace("manual", { manualPods: true });
    const automatic = await cluster.namespace("automatic");
    for (const namespace of [manual, automatic]) await eventually(() => cluster.apply(pod(namespace)));
    await statusIs("pod", "a", automatic, ({ phase }) => phase === "Running");
    assert.equal((await cluster.get("pod", "a", manual)).status.phase, "Pending");
    await cluster.kubectl(["label", "namespace", manual, "sandbox.orkestra.orkspace.io/pods-"]);
    await statusIs("pod", "a", manual, ({ phase }) => phase === "Running");
  });

  it("removes a deleted pod that names a node, without waiting out its grace period", async () => {
    const namespace = await cluster.namespace("delete");
    await eventually(() => cluster.apply(pod(namespace, { nodeName: "node", terminationGracePeriodSeconds: 600 })));
    await statusIs("pod", "a", namespace, ({ phase }) => phase === "Running");
    await cluster.kubectl(["delete", "pod", "a", "--namespace", namespace, "--timeout=20s"]);
    assert.equal(await cluster.get("pod", "a", namespace), undefined);
  });

  it("binds a claim, resizes it, and removes its volume with it", async () => {
    const namespace = await cluster.namespace("claims");
    const claim = (storage) => ({
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "data", namespace },
      spec: { ...claimSpec, storageClassName: namespace, resources: { requests: { storage } } },
    });
    const storageClass = { provisioner: "example.invalid/disk", allowVolumeExpansion: true };
    await cluster.apply([
      { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name: namespace }, ...storageClass },
      claim("1Gi"),
    ]);
    await statusIs("pvc", "data", namespace, ({ phase }) => phase === "Bound");
    await cluster.apply(claim("2Gi"));
    await statusIs("pvc", "data", namespace, ({ capacity }) => capacity.storage === "2Gi");
    const { spec } = await waitFor(() => cluster.get("pvc", "data", namespace));
    await cluster.kubectl(["delete", "pvc", "data", "--namespace", namespace, "--timeout=20s"]);
    await eventually(async () => assert.equal(await cluster.get("pv", spec.volumeName), undefined));
  });
});
