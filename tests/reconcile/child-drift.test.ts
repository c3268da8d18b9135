import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { waitFor } from "../support/eventually.ts";
import { CONTAINERS, containersOf, operate } from "./children-support.ts";

const cluster = await useCluster();

const WEB = {
  onReconcile: {
    deployments: [{
      name: "web",
      image: "nginx:1",
      port: 80,
      env: { MODE: "true" },
      patch: {
        spec: { template: { spec: { containers: [{ name: "main", imagePullPolicy: "{{ .spec.pull }}" }] } } },
      },
    }],
    services: [{ name: "web", port: 80, targetPort: 8080 }],
  },
};

async function web() {
  const op = await operate(cluster, WEB, { manualPods: true });
  await op.put("a");
  await op.until("Service", "web");
  return { op, container: containersOf(await op.until("Deployment", "web"))[0] };
}

function untilContainers(op, expected) {
  return op.until("Deployment", "web", (live) => assert.deepEqual(containersOf(live), expected));
}

describe("drift", () => {
  it("of a Service's port is repaired, and an added port stays", async () => {
    const { op } = await web();
    const { ports } = (await op.get("Service", "web")).spec;
    await op.patch("Service", "web", [{ op: "replace", path: "/spec/ports/0/port", value: 81 }]);
    await op.until("Service", "web", ({ spec }) => assert.deepEqual(spec.ports, ports));

    const added = { name: "metrics", port: 9090, protocol: "TCP", targetPort: 8080 };
    await op.patch("Service", "web", { spec: { ports: [{ name: "main", port: 82, targetPort: 82 }, added] } });
    await op.until("Service", "web", ({ spec }) => assert.deepEqual(new Set(spec.ports), new Set([...ports, added])));
    await op.assertQuiet();
  });

  it("of a container's name, port or kind of value is repaired with nothing left over", async () => {
    const { op, container } = await web();
    const edits = {
      "name": "renamed",
      "ports/0/containerPort": 81,
      "env/0": { name: "MODE", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
    };
    for (const [path, value] of Object.entries(edits)) {
      await op.patch("Deployment", "web", [{ op: "replace", path: `${CONTAINERS}/0/${path}`, value }]);
      await untilContainers(op, [container]);
    }
    await op.assertQuiet();
  });

  it("is repaired around the fields, variables and sidecars that others add", async () => {
    const { op, container } = await web();
    // These resemble ours, so that they could be mistaken for replacements.
    const added = await op.patch("Deployment", "web", [
      { op: "add", path: `${CONTAINERS}/-`, value: { name: "sidecar", image: "nginx:1" } },
      { op: "add", path: `${CONTAINERS}/0/env/-`, value: { name: "EXTRA", value: "true" } },
      { op: "add", path: "/spec/minReadySeconds", value: 3 },
    ]);
    await op.assertQuiet();
    await op.patch("Deployment", "web", [{ op: "remove", path: `${CONTAINERS}/0/env/0` }]);
    await op.until("Deployment", "web", (live) => {
      assert.deepEqual(containersOf(live)[0].env.map(({ name }) => name).sort(), ["EXTRA", "MODE"]);
    });
    await op.patch("Deployment", "web", [{ op: "replace", path: `${CONTAINERS}/0/name`, value: "renamed" }]);
    const repaired = await op.until("Deployment", "web", (live) => {
      assert.deepEqual(new Set(containersOf(live)), new Set([container, containersOf(added)[1]]));
    });
    assert.equal(repaired.spec.minReadySeconds, 3);
    await op.assertQuiet();
  });

  it("is not blamed on others' fields when the template itself is invalid", async () => {
    const { op } = await web();
    await op.patch("Deployment", "web", [{ op: "add", path: `${CONTAINERS}/0/workingDir`, value: "/theirs" }]);
    await op.put("a", { pull: "Sometimes" });
    assert.match((await op.condition("a", "Stalled")).message, /imagePullPolicy: Unsupported value/);
    await op.put("a", { pull: "Never" });
    const live = await op.until("Deployment", "web", (live) => containersOf(live)[0].imagePullPolicy === "Never");
    assert.equal(containersOf(live)[0].workingDir, "/theirs");
  });

  it("is reported with the manager that made it, not one that came later", async () => {
    const { op } = await web();
    await op.stop();
    await op.patch("Deployment", "web", [{ op: "replace", path: `${CONTAINERS}/0/image`, value: "other" }]);
    await op.patch("Deployment", "web", { metadata: { labels: { a: "b" } } }, { fieldManager: "unrelated" });
    await op.restart();
    const { message } = await waitFor(async () => (await op.events("DriftRepaired"))[0]);
    assert.match(message, /containers\[0\]\.image changed by "someone"$/);
  });

  it("in a free-form custom resource is repaired", async () => {
    const spec = { size: 1, tuning: { level: "high" }, list: [{ a: 1 }, { b: 2 }], empty: {} };
    const op = await operate(cluster, ({ group }) => ({
      onReconcile: {
        resources: [{ manifest: { apiVersion: `${group}/v1`, kind: "Part", metadata: { name: "p" }, spec } }],
      },
    }), { crds: { App: {}, Part: {} } });
    await op.put("a");
    await op.until("Part", "p");
    for (
      const edit of [
        { size: 2 },
        { tuning: { level: "low" } },
        { tuning: { level: null } },
        { tuning: null },
        { tuning: 5 },
        { list: [] },
        null,
      ]
    ) {
      await op.patch("Part", "p", { spec: edit });
      await op.until("Part", "p", (live) => assert.deepEqual(live.spec, spec, JSON.stringify([edit, live])));
    }
    await op.patch("Part", "p", { spec: { theirs: 1, empty: { theirs: 1 } } });
    await op.assertQuiet();
    assert.deepEqual((await op.get("Part", "p")).spec, { ...spec, theirs: 1, empty: { theirs: 1 } });
  });

  it("is left alone in a create-only child, which is made again once deleted", async () => {
    const op = await operate(cluster, { onCreate: { configMaps: [{ name: "c", data: { v: "{{ .spec.v }}" } }] } });
    await op.put("a", { v: "first" });
    await op.ready("a");
    await op.patch("ConfigMap", "c", { data: { v: "edited" } });
    await op.assertQuiet();
    await op.ready("a");
    await op.put("a", { v: "second" });
    assert.equal((await op.condition("a", "Stalled")).reason, "NotApplied");
    await op.assertQuiet();
    assert.equal((await op.get("ConfigMap", "c")).data.v, "edited");
    await op.delete("ConfigMap", "c");
    await op.until("ConfigMap", "c", ({ data }) => data.v === "second");
    await op.ready("a");
  });
});
