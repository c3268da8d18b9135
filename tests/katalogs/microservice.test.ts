import assert from "node:assert/strict";
import { it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { useExample } from "./example.ts";

const cluster = await useCluster();

it("the microservice example serves, rolls on a config change, and drops what is switched off", async () => {
  const op = await useExample(cluster, "microservice");
  await op.run();
  const [sample] = await op.samples();
  await op.apply(sample);
  await op.ready("orders", "Microservice");
  const { status } = await op.get("Microservice", "orders");
  assert.deepEqual([status.url, status.readyReplicas], ["http://orders.example.com", 2]);
  assert.equal((await op.get("HorizontalPodAutoscaler", "orders")).spec.maxReplicas, 6);
  assert.equal((await op.get("PodDisruptionBudget", "orders")).spec.maxUnavailable, 1);
  await op.assertQuiet();

  await op.patch("Deployment", "orders", { spec: { replicas: 3 } }, {
    subresource: "scale",
    fieldManager: "autoscaler",
  });
  await op.apply({ ...sample, spec: { ...sample.spec, config: { LOG_LEVEL: "debug" } } });
  const rolled = await op.until(
    "Deployment",
    "orders",
    ({ metadata }) => metadata.annotations["deployment.kubernetes.io/revision"] === "2",
  );
  assert.equal(rolled.spec.replicas, 3);
  assert.deepEqual((await op.get("ConfigMap", "orders")).data, { LOG_LEVEL: "debug" });

  await op.apply({ ...sample, spec: { ...sample.spec, replicas: 9 } });
  assert.match((await op.condition("orders", "Stalled", "True", "Microservice")).message, /spec\.autoscale\.max/);
  assert.ok(await op.get("Ingress", "orders"));

  await op.apply({ ...sample, spec: { image: sample.spec.image } });
  await op.gone("Ingress", "orders");
  await op.gone("HorizontalPodAutoscaler", "orders");
  await op.ready("orders", "Microservice");
  assert.equal((await op.get("Microservice", "orders")).status.url, `http://orders.${op.namespace}.svc`);
  await op.assertQuiet();
});
