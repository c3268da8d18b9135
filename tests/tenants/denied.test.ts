import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { acceptedFrom, packed } from "../../src/reconcile/cr/accepted.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { FREE_FORM, useOperator } from "../support/operator.ts";
import { names, remove, serving, settle, stalledBy, untilEvent, yamlOf } from "./support.ts";

const cluster = await useCluster();

const IMAGE = "{{ .spec.image }}";
const allowing = (prefix) => ({ validation: { rules: [{ field: "spec.image", prefix }] } });
const BOX = {
  operatorBox: {
    onCreate: { secrets: [{ name: "seed", once: true }] },
    onReconcile: {
      configMaps: [{ name: "config", data: { image: IMAGE } }],
      jobs: [{ name: "migrate-{{ .metadata.generation }}", image: IMAGE }],
    },
    onDelete: { jobs: [{ name: "cleanup", image: IMAGE }] },
  },
};
const GUARDED = { ...allowing("good"), ...BOX };

function jobsMade(op) {
  return op.proxy.writes({ resource: "jobs", status: 201 }).filter(({ query }) => !query.dryRun)
    .map(({ body }) => `${body.metadata.name} ${body.spec.template.spec.containers[0].image}`);
}

async function deny(op, name = "app") {
  await op.put(name, { image: "evil" });
  await stalledBy(op, name, "ValidationFailed");
}

async function assertRepaired(op, image) {
  await op.patch("ConfigMap", "config", { data: { image: "drift" } });
  await op.until("ConfigMap", "config", ({ data }) => data.image === image);
  await op.delete("ConfigMap", "config");
  await op.until("ConfigMap", "config", ({ data }) => data.image === image);
}

describe("a denied spec", () => {
  it("reaches no Job or hook: the last accepted one does, also if the edit came while nothing ran", async () => {
    const seen = new Set();
    const see = (cr) => Promise.resolve((seen.add(cr.spec.image), {}));
    const op = await serving(cluster, GUARDED, { hooksFor: () => ({ reconcile: see, finalize: see, close() {} }) });
    await settle(op, "app", { image: "good" });
    await op.stop();
    await op.put("app", { image: "evil" });
    await op.restart();
    await stalledBy(op, "app", "ValidationFailed");
    await assertRepaired(op, "good");
    await op.assertQuiet();
    await remove(op, "app");
    assert.deepEqual(jobsMade(op), ["migrate-1 good", "cleanup good"]);
    assert.deepEqual([...seen], ["good"]);
    assert.deepEqual(await names(op, "Secret"), []);
  });

  it("can't be passed off as the accepted one", async () => {
    const op = await serving(cluster, { validation: { rules: [{ field: "spec.size", notExists: true }] }, ...BOX });
    await settle(op, "app", { image: "good" });
    await op.stop();
    const [cr, key] = [await op.get("App", "app"), `orkestra.orkspace.io/state-${op.instance}`];
    const state = JSON.parse(cr.metadata.annotations[key]);
    const forged = packed(acceptedFrom({ ...cr, spec: { image: "evil" } }), cr, undefined);
    const accepted = `${state.accepted.split(".")[0]}.${forged.split(".")[1]}`;
    const annotations = { [key]: JSON.stringify({ ...state, accepted }) };
    await op.patch("App", "app", { metadata: { annotations }, spec: { size: 1 } });
    await op.restart();
    await stalledBy(op, "app", "ValidationFailed");
    await remove(op, "app");
    assert.deepEqual(jobsMade(op), ["migrate-1 good"]);
  });

  it("that stricter rules deny keeps its children as they are, starts nothing, and leaves its data behind", async () => {
    const op = await serving(cluster, GUARDED);
    await settle(op, "app", { image: "good" });
    const stricter = structuredClone({ ...allowing("better"), ...BOX });
    stricter.operatorBox.onCreate.pods = [{ image: IMAGE }];
    stricter.operatorBox.onCreate.jobs = [{ name: "new", image: IMAGE }];
    await op.restart(stricter);
    await stalledBy(op, "app", "ValidationFailed");
    await assertRepaired(op, "good");
    await op.assertQuiet();
    assert.equal(await op.get("Pod", "app-pod"), undefined);
    await remove(op, "app");
    await untilEvent(op, "CleanupSkipped", /spec.image must start with/);
    assert.deepEqual(jobsMade(op), ["migrate-1 good"]);
    assert.deepEqual([await names(op, "Secret"), await names(op, "ConfigMap")], [["seed"], []]);
  });

  it("reaches no reader, who sees the last accepted one or nothing", async () => {
    const op = await serving(cluster, {}, { kinds: ["App", "Reader"] });
    const cross = [
      { crd: "app", as: "one", selector: { name: "app" } },
      { apiVersion: `${op.group}/v1`, kind: "App", as: "all", selector: { matchLabels: {} } },
    ];
    const data = { one: "{{ .cross.one.spec.image }}", all: "{{ range .cross.all }}{{ .spec.image }};{{ end }}" };
    await op.start([
      op.entryFor({ ...allowing("good"), operatorBox: { onReconcile: {} } }),
      op.entryFor({ operatorBox: { cross, onReconcile: { configMaps: [{ name: "seen", data }] } } }, "Reader"),
    ]);
    await settle(op, "app", { image: "good" });
    await op.put("reader", {}, { kind: "Reader" });
    await op.ready("reader", "Reader");
    await Promise.all([deny(op), deny(op, "never")]);
    await settle(op, "other", { image: "good-too" });
    await op.until("ConfigMap", "seen", ({ data }) => assert.deepEqual(data, { one: "good", all: "good;good-too;" }));
    assert.doesNotMatch(JSON.stringify(op.proxy.writes({ resource: "configmaps" })), /evil/);
  });

  it("is denied by the rules of a version that doesn't write", async () => {
    const op = await useOperator(cluster);
    const schema = { openAPIV3Schema: { type: "object", properties: { spec: FREE_FORM, status: FREE_FORM } } };
    const version = (name) => ({ name, served: true, storage: name === "v1", schema, subresources: { status: {} } });
    await op.install({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `apps.${op.group}` },
      spec: {
        group: op.group,
        scope: "Namespaced",
        names: { kind: "App", plural: "apps" },
        versions: ["v1", "v2"].map(version),
      },
    });
    const other = yamlOf({
      name: "other",
      resync: "200ms",
      apiTypes: { group: op.group, version: "v2", kind: "App" },
      ...allowing("good"),
    });
    await op.start([op.entry(yamlOf(BOX)), other]);
    await settle(op, "app", { image: "good" });
    await deny(op);
    await assertRepaired(op, "good");
    await op.assertQuiet();
    await settle(op, "app", { image: "good-again" });
    await eventually(() => assert.deepEqual(jobsMade(op), ["migrate-1 good", "migrate-3 good-again"]));
  });
});

describe("the last accepted spec", () => {
  const cr = (kind, fields, annotations) => ({
    apiVersion: "v1",
    kind,
    metadata: { name: "a", annotations },
    ...fields,
  });
  const stored = (object) => packed(acceptedFrom(object), object, undefined);

  it("is stored unless it is a Secret's, or there is no room for it", () => {
    assert.ok(stored(cr("ConfigMap", { data: { a: "b".repeat(500_000) } })));
    assert.equal(stored(cr("Secret", { data: { a: "b" } })), undefined);
    const noise = [...crypto.getRandomValues(new Uint8Array(60_000))].join("");
    assert.equal(stored(cr("ConfigMap", { data: { noise } })), undefined);
    assert.equal(stored(cr("ConfigMap", {}, { note: "a".repeat(250_000) })), undefined);
  });
});
