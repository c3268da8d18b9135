import assert from "node:assert/strict";
import { it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useExample } from "./example.ts";

const cluster = await useCluster();

it("the governance example warns once about each broken rule, and changes nothing", async () => {
  const op = await useExample(cluster, "governance");
  await op.run({ namespaces: [op.namespace] });
  const [careless] = await op.samples();
  const careful = structuredClone(careless);
  careful.metadata = { name: "careful", labels: { team: "web" } };
  careful.spec.template.spec.containers = [{
    name: "web",
    image: "localhost:5000/web:1.2",
    resources: { limits: { memory: "1Gi" } },
  }];
  await op.apply(careful);
  await op.apply(careless);
  await eventually(async () => {
    const warnings = (await op.events("ValidationWarning")).map(({ involvedObject, message }) =>
      `${involvedObject.name}: ${message}`
    );
    assert.deepEqual(warnings.sort(), [
      "careless: Every container needs a memory limit",
      'careless: Every image needs a digest, or a tag other than "latest"',
      "careless: metadata.labels.team: name the team that is on call for it",
      "careless: spec.replicas: a production Deployment needs at least 2 replicas",
    ]);
  });
  await op.run({ namespaces: [op.namespace] });
  await op.resyncs();
  await op.stop();
  assert.deepEqual(op.proxy.writes().map(({ resource }) => resource), Array(4).fill("events"));
});
