import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { RECORD_KEY } from "../../src/metadata/marks.ts";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { condition, isForRollout } from "../support/operator.ts";
import { containersOf, operate } from "./children-support.ts";
import { names, settle } from "./lifecycle-support.ts";

const cluster = await useCluster();

/** It is ready while the CR says so. */
const GATE = { id: "gate", name: "gate", readyWhen: ["{{ .spec.open }}"] };
const VALUE = { v: "{{ .spec.v }}" };
const thing = (op, more) => ({ apiVersion: `${op.group}/v1`, kind: "Thing", metadata: { name: "thing" }, ...more });
const OPTIONS = { crds: { App: {}, Thing: {} }, resync: "0" };

const untilSays = (op, pattern) => op.until("App", "a", (cr) => assert.match(condition(cr, "Ready").message, pattern));
const hasValue = (op, name, v, namespace) => op.until("ConfigMap", name, ({ data }) => data?.v === v, namespace);

async function hold(op, spec) {
  await op.put("a", spec);
  await op.condition("a", "Ready", "False");
}

describe("a child that waits for another", () => {
  it("is repaired and made again, even if it went while no runtime ran, but a new one waits", async () => {
    const box = (op) => ({
      onCreate: { configMaps: [{ name: "fixed", after: ["gate"], data: VALUE }] },
      onReconcile: {
        serviceAccounts: [GATE],
        configMaps: [
          { name: "old", after: ["gate"], data: VALUE },
          { name: "optional", after: ["gate"], when: ["{{ .spec.more }}"] },
        ],
        secrets: [{ name: "secret", after: ["gate"], data: VALUE }],
        custom: [thing(op, { after: ["gate"], spec: VALUE })],
      },
    });
    const op = await operate(cluster, box, OPTIONS);
    await settle(op, "a", { open: true, v: "1", more: true });
    await settle(op, "a", { open: true, v: "1" });
    await hold(op, { v: "1", more: true });
    await op.patch("ConfigMap", "old", { data: { v: "drifted" } });
    await hasValue(op, "old", "1");

    await op.stop();
    const children = [["ConfigMap", "fixed"], ["ConfigMap", "old"], ["Secret", "secret"], ["Thing", "thing"]];
    for (const child of children) await op.delete(...child);
    const plan = (await planOf(op, [op.entryFor(box(op))])).groups.flatMap(({ objects }) => objects);
    const planned = plan.filter(({ action }) => action === "create").map((
      { kind, name },
    ) => [kind, name.split("/")[1]]);
    assert.deepEqual(planned.sort(), children);
    op.proxy.requests.length = 0;
    await op.restart();
    for (const child of children) await op.until(...child);
    await op.nudge("a");
    assert.deepEqual(await names(op, "ConfigMap"), ["fixed", "old"]);
    assert.deepEqual(op.proxy.writes({ resource: "controllerrevisions" }), []);
  });

  it("goes back to what was last applied while its update is held, and never ahead", async () => {
    const op = await operate(cluster, {
      onReconcile: {
        serviceAccounts: [GATE],
        deployments: [{ name: "web", image: "web:{{ .spec.v }}", after: ["gate"], readyWhen: ["{{ true }}"] }],
      },
    }, { resync: "0", manualPods: true });
    const hasImage = (image) => op.until("Deployment", "web", (web) => containersOf(web)[0].image === image);
    await settle(op, "a", { open: true, v: "1" });
    await op.stop();
    await op.put("a", { v: "2" });
    await op.delete("Deployment", "web");
    await op.restart();
    const { metadata: { name, namespace }, apiVersion, kind, spec } = await hasImage("web:1");

    await op.kubectl("set", "image", "deployment/web", "*=other");
    await hasImage("web:1");
    spec.template.spec.containers[0].image = "replaced";
    await op.replace({ apiVersion, kind, metadata: { name, namespace }, spec });
    await hasImage("web:1");
    assert.doesNotMatch(JSON.stringify(op.proxy.writes({ resource: "deployments" }).map(({ body }) => body)), /web:2/);
    await untilSays(op, /^ServiceAccount .* does not meet/);
    await settle(op, "a", { open: true, v: "2" });
    await hasImage("web:2");
  });

  it("is said to be gone or to have drifted where its manifest may not be kept", async () => {
    const op = await operate(cluster, (op) => ({
      onReconcile: {
        serviceAccounts: [GATE],
        secrets: [{ id: "secret", name: "secret", after: ["gate"], data: VALUE }],
        configMaps: [{ name: "derived", after: ["gate"], data: { v: "{{ .children.secret.data.v }}" } }],
        custom: [thing(op, { after: ["gate"], spec: VALUE })],
      },
    }), OPTIONS);
    await settle(op, "a", { open: true, v: "1" });
    const [record] = await op.list("ControllerRevision");
    const text = record.metadata.annotations[RECORD_KEY];
    const { annotations } = (await op.get("Secret", "secret")).metadata;
    assert.deepEqual(Object.values(JSON.parse(text).applied).map(({ manifest }) => manifest), Array(3).fill(undefined));
    assert.ok(!text.includes(annotations["orkestra.orkspace.io/hash"]));

    await hold(op, { v: "2" });
    await op.delete("Thing", "thing");
    await op.until("Thing", "thing", ({ spec }) => spec.v === "1");
    await op.restart();
    await op.patch("Thing", "thing", { spec: { v: null } });
    await untilSays(op, /^Thing \S+ has drifted, and its repair is waiting for ServiceAccount \S+\. ServiceAccount/);
    await op.delete("Secret", "secret");
    await untilSays(op, /^Secret \S+ is gone, and its repair is waiting for ServiceAccount/);
    await settle(op, "a", { open: true, v: "2" });
  });

  it("is made again without a hash on record, where that would let a secret be guessed", async () => {
    const box = (op) => ({
      cross: [{ apiVersion: "v1", kind: "Secret", selector: { name: "login" }, as: "login" }],
      onReconcile: {
        serviceAccounts: [GATE],
        custom: [thing(op, { after: ["gate"], spec: { password: "{{ .cross.login.data.password }}" } })],
      },
    });
    const op = await operate(cluster, box, OPTIONS);
    await op.apply({ kind: "Secret", metadata: { name: "login" }, data: { password: btoa("guessable") } });
    await settle(op, "a", { open: true });
    await hold(op, { other: true });
    const { metadata: { annotations }, spec } = await op.get("Thing", "thing");
    const [record] = await op.list("ControllerRevision");
    assert.match(record.metadata.annotations[RECORD_KEY], /"applied"/);
    assert.ok(!record.metadata.annotations[RECORD_KEY].includes(annotations["orkestra.orkspace.io/hash"]));

    await op.stop();
    await op.delete("Thing", "thing");
    await op.restart();
    assert.deepEqual((await op.until("Thing", "thing")).spec, spec);
  });

  it("is repaired while it waits for a value, at the cost of no record, or for its namespace", async () => {
    const op = await operate(cluster, (op) => ({
      onReconcile: {
        custom: [thing(op, { id: "thing" })],
        configMaps: [{ name: "reader", data: { v: "{{ .children.thing.status.v }}" } }],
      },
    }), OPTIONS);
    const report = (v) => op.patch("Thing", "thing", { status: { v } }, { subresource: "status" });
    await hold(op, {});
    await report("1");
    await op.ready("a");
    await report(null);
    await untilSays(op, /reader is waiting for/);
    await op.delete("ConfigMap", "reader");
    await hasValue(op, "reader", "1");
    assert.ok(op.proxy.matching({ resource: "controllerrevisions" }).every(isForRollout));

    const home = `${op.namespace}-home`;
    const namespaces = [{ ...GATE, name: home }];
    await op.restart({ onReconcile: { namespaces, configMaps: [{ name: "in", namespace: home, data: VALUE }] } });
    await settle(op, "a", { open: true, v: "1" });
    await hold(op, { v: "2" });
    await op.delete("ConfigMap", "in", { namespace: home });
    await hasValue(op, "in", "1", home);
  });
});
