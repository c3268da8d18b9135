import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { desiredOf, ownershipFor } from "../../src/render/desired.ts";
import { INSTANCE_LABEL, marksOf, ownerOf, WORKLOAD_LABEL } from "../../src/metadata/marks.ts";
import { formatState, readState } from "../../src/metadata/state.ts";
import { useCluster } from "../support/cluster.ts";
import { containersOf, operate } from "./children-support.ts";

const cluster = await useCluster();

describe("what is stored", () => {
  it("may be defaulted and normalised by the server without causing a write", async () => {
    const pod = { image: "db:1", resources: { requests: { cpu: 1, memory: "1024Mi" } }, podAnnotations: {} };
    const volumeClaimTemplates = [{ name: "data", storageSize: "1024Mi", mountPath: "/data" }];
    const op = await operate(cluster, {
      onReconcile: {
        statefulSets: [{ ...pod, name: "db", volumeClaimTemplates }],
        deployments: [{ ...pod, name: "db" }],
      },
    });
    await op.put("a");
    await op.ready("a");
    const versions = async () =>
      (await Promise.all([op.get("StatefulSet", "db"), op.get("Deployment", "db"), op.get("App", "a")]))
        .map(({ metadata }) => metadata.resourceVersion);
    await op.assertQuiet();
    const before = await versions();
    await op.restart();
    await op.assertQuiet();
    assert.deepEqual(await versions(), before);
    assert.equal(op.proxy.writes({ resource: ["statefulsets", "deployments"] }).length, 2);
    assert.deepEqual(containersOf(await op.get("StatefulSet", "db"))[0].resources.requests, {
      cpu: "1",
      memory: "1Gi",
    });
  });

  it("leaves out a field whose value the CR omits", async () => {
    const op = await operate(cluster, { onReconcile: { services: [{ port: 80, targetPort: "{{ .spec.port }}" }] } });
    await op.put("a");
    await op.ready("a");
    assert.ok(!("targetPort" in op.proxy.writes({ resource: "services" })[0].body.spec.ports[0]));
    assert.equal((await op.get("Service", "a-svc")).spec.ports[0].targetPort, 80);
  });

  it("keeps a NetworkPolicy's from, and reads 0400 as octal", async () => {
    const op = await operate(cluster, {}, { manualPods: true });
    await op.start(op.entry(`
      operatorBox:
        onReconcile:
          networkPolicies:
            - podSelector: {}
              ingress: [{ from: [{ podSelector: { matchLabels: { role: web } } }] }]
          deployments:
            - image: nginx
              volumes: [{ name: keys, secret: { secretName: keys, defaultMode: 0400 } }]`));
    await op.put("a");
    const { ingress } = (await op.until("NetworkPolicy", "a-netpol")).spec;
    assert.deepEqual(ingress, [{ from: [{ podSelector: { matchLabels: { role: "web" } } }] }]);
    assert.equal((await op.until("Deployment", "a-deployment")).spec.template.spec.volumes[0].secret.defaultMode, 256);
    await op.assertQuiet();
  });

  it("is quiet for a CRD with no status subresource", async () => {
    const op = await operate(cluster, { onReconcile: { configMaps: [{}] } }, {
      crds: { App: { subresource: false } },
    });
    await op.put("a");
    await op.until("ConfigMap", "a-config");
    await op.assertQuiet();
  });
});

describe("names and hashes in clusters", () => {
  it("are the ones that every release must read", () => {
    const marks = marksOf("default");
    const state =
      '{"v":1,"cleaned":"u","finalizers":["example.com/f"],"jobs":{"shop/j":{"result":"succeeded"}},"kinds":["/Secret","batch/Job"]}';
    const annotations = { "orkestra.orkspace.io/state": state };
    const cr = {
      apiVersion: "example.com/v1",
      kind: "App",
      metadata: { name: "a", namespace: "shop", uid: "u", annotations },
    };
    const name = { name: "c", namespace: "shop" };
    const ties = ownershipFor({ name }, { retain: true, referenced: true }, { cr, owner: ownerOf(cr), marks });
    const rendered = { apiVersion: "v1", kind: "ConfigMap", metadata: name, data: { b: "2", a: "1" } };
    assert.deepEqual(desiredOf(rendered, ties, { ignore: [] }, false).manifest.metadata, {
      ...name,
      labels: {
        "orkestra.orkspace.io/owner": "f5b286c02a249d82eba335462665c89d",
        "orkestra.orkspace.io/runtime": "default",
      },
      annotations: {
        "orkestra.orkspace.io/owner": "example.com/App/shop/a",
        "orkestra.orkspace.io/retain": "true",
        "orkestra.orkspace.io/hash": "00b2b61d90a079f214508a2e3a8cc51c",
      },
    });
    assert.equal(formatState(readState(cr, marks)), state);
    assert.deepEqual([INSTANCE_LABEL, WORKLOAD_LABEL], [
      "orkestra.orkspace.io/instance",
      "orkestra.orkspace.io/workload",
    ]);
    for (const [instance, suffix] of [["default", ""], ["blue", "-blue"]]) {
      assert.deepEqual(marksOf(instance), {
        instance,
        finalizer: `orkestra.orkspace.io/cleanup${suffix}`,
        stateAnnotation: `orkestra.orkspace.io/state${suffix}`,
        manager: `orkestra${suffix}`,
        statusManager: `orkestra-status${suffix}`,
        handoverManager: `orkestra-handover${suffix}`,
      });
    }
  });
});
