import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { configurationName, CONFIGURATIONS, isWebhookOf } from "../../src/metadata/webhook-names.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { dryRun, untilRefused, useAdmission } from "./admission-support.ts";

const cluster = await useCluster();
const LIMIT = "validation: { rules: [{ field: spec.replicas, max: 10 }] }";
const DEFAULT = "mutation: { rules: [{ field: spec.size, default: '7' }] }";

describe("admission registration", () => {
  it("covers just the kinds that need it, writes only when wrong, and repairs itself", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd(), op.crd("Idle")]);
    const hooks = await useAdmission(op, [op.entry(LIMIT), op.entry("", "Idle")], { cluster });
    await hooks.start();
    const first = await hooks.stored("/validate");
    assert.deepEqual(first.webhooks.map(({ rules }) => rules[0].resources), [["apps"]]);
    assert.equal(first.metadata.labels["orkestra.orkspace.io/runtime"], op.instance);
    assert.equal(await hooks.stored("/mutate"), undefined);

    await hooks.load([op.entry(`${LIMIT}\n${DEFAULT}`)]);
    await hooks.admission.registrar.register(hooks.clientConfig);
    await hooks.admission.registrar.register(hooks.clientConfig);
    await hooks.admission.registrar.register((path) => ({ url: hooks.clientConfig(path).url }));
    const writes = op.proxy.writes(({ resource }) => resource !== "selfsubjectreviews");
    assert.deepEqual(writes.map(({ method }) => method), ["POST", "POST"]);

    await hooks.admission.registrar.register(hooks.clientConfig);
    const [resource, name] = [CONFIGURATIONS["/validate"], { name: hooks.name }];
    const isRight = async () => assert.deepEqual((await hooks.stored("/validate"))?.webhooks, first.webhooks);
    const edit = [{ op: "replace", path: "/webhooks/0/failurePolicy", value: "Ignore" }];
    await op.client.patch(resource, name, edit, { type: "json" });
    await eventually(isRight);
    await op.client.delete(resource, name);
    await eventually(isRight);

    await hooks.load([op.entry(LIMIT)]);
    await hooks.admission.registrar.register(hooks.clientConfig);
    assert.equal(await hooks.stored("/mutate"), undefined);
  });

  it("follows a CRD that comes late and then changes", async () => {
    const op = await useOperator(cluster);
    const hooks = await useAdmission(op, op.entry(DEFAULT), { cluster });
    await hooks.start();
    assert.equal(await hooks.stored("/mutate"), undefined);
    for (const [type, size] of [["integer", 7], ["string", "7"]]) {
      await op.crd("App", { spec: { type: "object", properties: { size: { type } } } });
      await eventually(async () => assert.equal((await dryRun(op, { kind: "App", spec: {} })).spec.size, size));
    }
  });

  it("leaves alone what the entry doesn't watch, even while it is down", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const selectors = `namespace: ${op.namespace}
labelSelector: "tier in (web, api),!legacy,env!=dev,rank>3"
fieldSelector: metadata.name!=free`;
    const hooks = await useAdmission(op, op.entry(`${selectors}\n${LIMIT}`), { cluster });
    await hooks.start();
    const labels = { tier: "api", rank: "4" };
    const tryApp = (metadata) =>
      dryRun(op, { kind: "App", metadata: { name: "a", labels, ...metadata }, spec: { replicas: 12 } });
    await untilRefused(tryApp, /at most 10/);
    hooks.goDown();
    const others = [{ tier: "db" }, { legacy: "" }, { env: "dev" }, { rank: "3" }, { rank: "high" }]
      .map((more) => ({ labels: { ...labels, ...more } }));
    for (const metadata of [...others, { labels: undefined }, { name: "free" }, { namespace: "default" }]) {
      const request = { uid: "1", operation: "CREATE", object: await tryApp(metadata) };
      const review = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
      assert.equal((await hooks.admission.review("/validate", review)).response.allowed, true);
    }
  });

  it("has the API server convert for each entry where the Katalog doesn't", async () => {
    const op = await useOperator(cluster);
    const entry = (version, field) =>
      `name: ${version}\nnamespace: ${op.namespace}
apiTypes: { group: autoscaling, version: ${version}, kind: HorizontalPodAutoscaler }
validation: { rules: [{ field: "${field}", max: 80 }] }`;
    const entries = [entry("v1", "spec.targetCPUUtilizationPercentage"), entry("v2", "spec.maxReplicas")];
    const hooks = await useAdmission(op, entries, { cluster });
    await hooks.start();
    const spec = {
      maxReplicas: 2,
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
      metrics: [{
        type: "Resource",
        resource: { name: "cpu", target: { type: "Utilization", averageUtilization: 90 } },
      }],
    };
    const object = { apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", spec };
    await untilRefused(() => dryRun(op, object), /targetCPUUtilizationPercentage must be at most 80, but it is 90/);
    const kind = { group: "autoscaling", plural: "horizontalpodautoscalers" };
    assert.deepEqual((await hooks.stored("/validate")).webhooks.map(({ name }) => isWebhookOf(name, kind)), [
      true,
      true,
    ]);
  });

  it("gives each instance and Katalog a valid name of its own", () => {
    assert.notEqual(configurationName("a-b", "c"), configurationName("a", "b-c"));
    assert.match(configurationName("default", "My Katalog_"), /^orkestra-default-my-katalog-[\da-f]{8}$/);
  });
});
