import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { load } from "../../src/load/load.ts";
import { useAccount } from "../generate/rbac-support.ts";
import { appKatalog, renderer } from "../render/rendering.ts";
import { useCluster } from "../support/cluster.ts";
import { useOperator } from "../support/operator.ts";
import { compileAll } from "../support/webhooks.ts";

const cluster = await useCluster();

const COUNTS = "{{ podCount $w }} {{ readyPodCount $w }} {{ hasCrashingPod $w }}";
const countsOf = (id) => `'{{ $w := .children.${id} }}${COUNTS}'`;
const box = (options, value = countsOf("app")) => `
  onReconcile: { deployments: [{ id: app, name: app, image: a, ${options} }] }
  status: { fields: [{ path: pods, value: ${value} }] }`;

async function errorsIn(box, entry) {
  const diagnostics = new Diagnostics();
  await load([{ name: "katalog.yaml", directory: ".", text: appKatalog(box, entry) }], {}, diagnostics);
  return [...new Set(diagnostics.errors.map(({ message }) => message))];
}

describe("enrich: [pods]", () => {
  it("is needed for the pod functions, on the child or the entry, and only a workload takes it", async () => {
    assert.deepEqual(await errorsIn(box("enrich: [pods]")), []);
    assert.deepEqual(await errorsIn(box(""), "enrich: [pods]"), []);
    assert.deepEqual(await errorsIn(box("", "'{{ .children.app | podCount }}'")), [
      `"podCount" can't see the pods of .children.app`,
    ]);
    assert.deepEqual(await errorsIn("onCreate: { configMaps: [{ enrich: [pods] }] }"), ["A ConfigMap has no pods"]);
    assert.match((await errorsIn(box("enrich: [events]")))[0], /pods/);
    const misspelt = "'{{ range .children.app.pods }}{{ .spec.nodeNam }}{{ end }}'";
    assert.match((await errorsIn(box("enrich: [pods]", misspelt)))[0], /has no field "nodeNam"/);
  });

  it("counts the pods that a case lists, or that a status implies", async () => {
    const rendererOf = (options) =>
      renderer(`
        onReconcile:
          deployments: [{ id: app, name: app, image: a, ${options} }]
          configMaps: [{ data: { counts: ${countsOf("app")} } }]`);
    const observed = (fields) => [{ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "app" }, ...fields }];
    const render = await rendererOf("enrich: [pods]");
    const counts = (fields) => render({}, { observed: fields && observed(fields) }).manifests[1].data.counts;
    const pod = (status, metadata) => ({ metadata: { name: "p", ...metadata }, status });
    const ready = { conditions: [{ type: "Ready", status: "True" }] };
    const looping = { initContainerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] };
    const restarted = (ready) => ({ containerStatuses: [{ ready, restartCount: 3 }] });
    const leaving = { deletionTimestamp: "2030-01-01T00:00:00Z" };

    assert.equal(counts(undefined), "0 0 false");
    assert.equal(counts({ status: { replicas: 3, readyReplicas: 2 } }), "3 2 false");
    assert.equal(counts({ pods: [pod(ready), pod(ready, leaving), pod(looping, leaving)] }), "3 1 false");
    assert.equal(counts({ pods: [pod(looping)] }), "1 0 true");
    assert.equal(counts({ pods: [pod(restarted(false))] }), "1 0 true");
    assert.equal(counts({ pods: [pod(restarted(true))] }), "1 0 false");
    const plain = await rendererOf("");
    assert.throws(() => plain({}, { observed: observed({}) }), /Give that child "enrich: \[pods\]"/);
  });

  it("follows each workload's own pods by shared watches, with the generated permissions", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const body = `
      enrich: [pods]
      operatorBox:
        onReconcile:
          deployments: [{ id: app, image: a, replicas: 2 }]
          custom:
            - id: db
              apiVersion: apps/v1
              kind: StatefulSet
              metadata: { name: "{{ .metadata.name }}" }
              readyWhen: ["{{ eq (readyPodCount .self) 1 }}"]
              spec:
                selector: { matchLabels: { db: "{{ .metadata.name }}" } }
                template:
                  metadata: { labels: { db: "{{ .metadata.name }}" } }
                  spec: { containers: [{ name: db, image: a }] }
        status:
          fields:
            - { path: app, value: ${countsOf("app")} }
            - { path: db, value: "{{ range .children.db.pods }}{{ .metadata.name }} {{ .status.phase }}{{ end }}" }`;
    const entry = op.entry(body, "App", { resync: "0" });
    const { proxy } = await useAccount(cluster, op, await compileAll(entry));
    await op.start(entry, { kubeconfig: proxy.kubeconfig });
    for (const name of ["one", "two"]) await op.put(name);
    for (const name of ["one", "two"]) {
      await op.ready(name);
      await op.until("App", name, ({ status }) => status.app === "2 2 false" && status.db === `${name}-0 Running`);
    }

    const real = (await op.list("Pod")).find(({ metadata }) => metadata.name.startsWith("one-deployment"));
    const { apiVersion, kind, metadata: { uid } } = await op.get("App", "one");
    const ownerReferences = [{ apiVersion, kind, name: "one", uid, controller: true }];
    const metadata = { name: "copy", labels: real.metadata.labels, ownerReferences };
    await op.apply({ kind: "Pod", metadata, spec: { containers: [{ name: "a", image: "a" }] } });
    // Only the pod's own status changes, so nothing but the watch on pods can tell.
    const state = { waiting: { reason: "CrashLoopBackOff" } };
    const containerStatuses = [{ ...real.status.containerStatuses[0], state }];
    await op.patch("Pod", real.metadata.name, { status: { containerStatuses } }, { subresource: "status" });
    await op.until("App", "one", ({ status }) => status.app === "2 2 true");
    assert.equal((await op.get("App", "two")).status.app, "2 2 false");

    const selectors = proxy.requests.filter(({ resource, query }) => resource === "pods" && query.watch)
      .map(({ query }) => query.labelSelector);
    assert.deepEqual(selectors.sort(), ["db", "orkestra.orkspace.io/instance"]);
  });
});
