import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { waitFor } from "../support/eventually.ts";
import { condition, isForRollout, useOperator } from "../support/operator.ts";

const cluster = await useCluster();

const WEBSITE = `
  operatorBox:
    onCreate:
      deployments:
        - image: "{{ .spec.image }}"
          replicas: "{{ .spec.replicas }}"
          reconcile: true
      services:
        - port: "80"
          targetPort: "{{ .spec.port }}"
          reconcile: true`;

async function website({ resync, manualPods } = {}) {
  const op = await useOperator(cluster, { manualPods });
  await op.crd();
  await op.start(op.entry(WEBSITE, "App", { resync }));
  await op.put("web", { image: "nginx:1", replicas: 2, port: 8080 });
  return op;
}

describe("a Website", () => {
  it("gets a Deployment and a Service, in five writes, and loses them when it goes", async () => {
    const op = await website();
    await op.ready("web");
    const [cr, deployment, service] = [
      await op.get("App", "web"),
      await op.get("Deployment", "web-deployment"),
      await op.get("Service", "web-svc"),
    ];
    assert.equal(deployment.spec.replicas, 2);
    assert.deepEqual(service.spec.ports, [{ name: "main", port: 80, protocol: "TCP", targetPort: 8080 }]);
    assert.equal(deployment.metadata.ownerReferences[0].uid, cr.metadata.uid);
    assert.deepEqual(cr.metadata.finalizers, [op.finalizer]);
    assert.deepEqual(cr.status.conditions.map(({ type }) => type), ["Ready"]);
    assert.ok(op.proxy.writes((request) => request.resource !== "events" && !isForRollout(request)).length <= 5);
    assert.match((await waitFor(async () => (await op.events("Created"))[0])).message, /Created Deployment/);

    await op.delete("App", "web");
    await op.gone("App", "web");
    assert.deepEqual([await op.list("Deployment"), await op.list("Service")], [[], []]);
  });

  it("is repaired by the watch, with resyncs off", async () => {
    const op = await website({ resync: "0" });
    await op.ready("web");
    await cluster.kubectl(["scale", "deployment/web-deployment", "--replicas=7", "-n", op.namespace]);
    await op.until("Deployment", "web-deployment", ({ spec }) => spec.replicas === 2);
    await cluster.kubectl(["set", "image", "deployment/web-deployment", "main=other", "-n", op.namespace]);
    await op.until("Deployment", "web-deployment", ({ spec }) => spec.template.spec.containers[0].image === "nginx:1");
    await op.delete("Service", "web-svc");
    await op.until("Service", "web-svc");
  });

  it("causes no requests once converged, and no writes after a restart", async () => {
    const op = await website();
    await op.ready("web");
    await waitFor(async () => (await op.events("Created"))[0]);
    const converged = op.proxy.requests.length;
    await op.resyncs(5);
    assert.deepEqual(op.proxy.requests.slice(converged), []);

    await op.stop();
    const writes = op.proxy.writes().length;
    await op.start(op.entry(WEBSITE));
    await op.resyncs();
    await op.stop();
    assert.deepEqual(op.proxy.writes().slice(writes), []);
  });

  it("names the child that holds it up", async () => {
    const op = await website({ manualPods: true });
    const { message } = await op.condition("web", "Reconciling");
    assert.match(message, /^Deployment \S+\/web-deployment is waiting for its pods/);
    assert.equal(condition(await op.get("App", "web"), "Ready").status, "False");
  });

  it("is Stalled by a field that can't be rendered, while others carry on", async () => {
    const op = await website();
    await op.put("bad", { image: "nginx", replicas: "many" });
    const { message } = await op.condition("bad", "Stalled");
    assert.match(message, /deployments\[0\]\.replicas \(katalog\.yaml:\d+:\d+\): Expected an integer, got "many"/);
    assert.equal((await waitFor(async () => (await op.events("RenderFailed"))[0])).message, message);
    assert.equal(await op.get("Service", "bad-svc"), undefined);
    await op.ready("web");
    await op.assertQuiet();
    assert.equal(op.report().state, "healthy");

    await op.put("bad", { image: "nginx", replicas: "1" });
    await op.ready("bad");
    assert.equal(condition(await op.get("App", "bad"), "Stalled"), undefined);
  });
});
