import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, describe, it } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { connect } from "../../src/kube/connect.ts";
import { Discovery } from "../../src/kube/discovery.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { typeAt } from "../../src/kube/field-type.ts";
import { useCluster } from "../support/cluster.ts";
import { waitFor } from "../support/eventually.ts";

const cluster = await useCluster();
const services = { clock: systemClock, log: silentLogger };
const admin = (await connect({ kubeconfig: cluster.kubeconfig }, services)).client;

/** A Discovery whose requests are recorded, and whose clock moves only when told to. */
function observe({ client = admin, read = (path, options) => client.read(path, options) } = {}) {
  const requests = [];
  const clock = { ...systemClock, time: 0, now: () => clock.time };
  const recording = {
    read: (path, options) => (requests.push(path), read(path, options)),
    get: (resource, name) => (requests.push(name.name), client.get(resource, name)),
  };
  return { requests, clock, discovery: new Discovery({ client: recording, clock, log: silentLogger }) };
}

function newKind(kind = `Box${randomBytes(4).toString("hex")}`) {
  return { group: `g${randomBytes(4).toString("hex")}.discovery.test`, kind, plural: `${kind.toLowerCase()}s` };
}

async function install({ group, kind, plural }, sizeType = "integer") {
  const spec = { type: "object", properties: { size: { type: sizeType } } };
  const version = { served: true, schema: { openAPIV3Schema: { type: "object", properties: { spec } } } };
  const versions = [
    { ...version, name: "v1beta1", storage: true },
    { ...version, name: "v1", storage: false, subresources: { status: {} } },
  ];
  await cluster.apply({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
  });
  await waitFor(() => observe().discovery.find({ group, kind }));
}

function sizeOf(info) {
  return typeAt(info.type, ["spec", "size"]).type;
}

describe("Discovery", () => {
  after(() => admin.close());

  it("shares one refresh, then answers from memory with the same object", async () => {
    const { discovery, requests, clock } = observe();
    const [byKind, byPlural] = await Promise.all([
      discovery.find({ kind: "Deployment" }),
      discovery.find({ group: "apps", version: "v1", plural: "deployments" }),
    ]);
    clock.time += 3_600_000;
    assert.equal(byPlural, byKind);
    assert.equal(await discovery.find({ kind: "Deployment" }), byKind);
    assert.deepEqual(requests, ["/api", "/apis"]);
  });

  it("types a built-in kind, with room for fields from a newer Kubernetes", async () => {
    const { type } = await observe().discovery.find({ kind: "Deployment" });
    assert.equal(typeAt(type, ["spec", "replicas"]).type, "integer");
    assert.equal(typeAt(type, ["spec", "template", "spec", "novelty"]).type, "any");
  });

  it("refreshes at most once a second for a missing kind, and finds it once installed", async () => {
    const box = newKind();
    const { discovery, requests, clock } = observe();
    for (let i = 0; i < 5; i++) assert.equal(await discovery.find(box), undefined);
    assert.equal(requests.length, 2);
    await install(box);
    clock.time += 1000;
    const info = await discovery.find(box);
    assert.deepEqual(info.resource, { ...box, version: "v1", namespaced: true, hasStatus: true });
    assert.deepEqual([info.storageVersion, sizeOf(info)], ["v1beta1", "integer"]);
    assert.equal((await discovery.find({ ...box, version: "v1beta1" })).resource.hasStatus, false);
  });

  it("sees a changed or deleted CRD right after invalidate", async () => {
    const box = newKind();
    const { discovery } = observe();
    await install(box);
    const { resource } = await discovery.find(box);
    await discovery.find({ ...box, version: "v1beta1" });
    await install(box, "string");
    discovery.invalidate(resource);
    assert.equal(sizeOf(await discovery.find({ ...box, version: "v1beta1" })), "string");
    await cluster.kubectl(["delete", "crd", `${box.plural}.${box.group}`]);
    await waitFor(async () => !await observe().discovery.find(box));
    discovery.invalidate(resource);
    assert.equal(await discovery.find(box), undefined);
  });

  it("starts again when invalidated during a find", async () => {
    const { discovery, requests } = observe();
    const finding = discovery.find({ kind: "Secret" });
    discovery.invalidate({ group: "", plural: "secrets" });
    assert.equal((await finding).resource.plural, "secrets");
    assert.deepEqual(requests, ["/api", "/apis", "/api", "/apis"]);
  });

  it("reads the published schema when the account may not read CRDs", async () => {
    const namespace = await cluster.namespace("discovery");
    await cluster.kubectl(["create", "serviceaccount", "plain", "--namespace", namespace]);
    const { client } = await connect(
      { kubeconfig: await cluster.serviceAccountKubeconfig(namespace, "plain") },
      services,
    );
    try {
      const box = newKind();
      await install(box);
      const info = await waitFor(async () => {
        const found = await observe({ client }).discovery.find(box);
        return !found.isUnpublished && found;
      });
      assert.deepEqual([sizeOf(info), info.storageVersion], ["integer", undefined]);
      assert.equal(typeAt(info.type, ["metadata", "labels", "a"]).type, "string");

      for (const [code, isUnpublished] of [[403, undefined], [404, true]]) {
        const read = (path, options) =>
          path.startsWith("/openapi") ? Promise.reject(new ApiError(code, "No")) : client.read(path, options);
        const untyped = await observe({ client, read }).discovery.find(box);
        assert.deepEqual([untyped.type.type, untyped.isUnpublished], ["any", isUnpublished]);
      }
    } finally {
      client.close();
    }
  });

  it("lists the groups when several match, but takes the core Event", async () => {
    const first = newKind();
    const second = newKind(first.kind);
    await Promise.all([install(first), install(second)]);
    const { discovery } = observe();
    const { message } = await discovery.find({ kind: first.kind }).catch((error) => error);
    assert.match(message, /^Several kinds match/);
    assert.ok(message.includes(first.group) && message.includes(second.group));
    assert.equal((await discovery.find({ kind: "Event" })).resource.group, "");
  });

  it("gives the same answers on a server without aggregated discovery", async () => {
    const plain = observe({ read: (path) => admin.read(path) });
    const aggregated = observe();
    for (const kind of ["Namespace", "ConfigMap", "HorizontalPodAutoscaler"]) {
      assert.deepEqual(
        (await plain.discovery.find({ kind })).resource,
        (await aggregated.discovery.find({ kind })).resource,
      );
    }
    assert.ok(plain.requests.includes("/apis/autoscaling/v2"));
  });

  it("never takes a stale group for one that isn't installed", async () => {
    // A really broken API would stall namespace deletion for every test that shares this cluster.
    async function read(path, options) {
      const reply = await admin.read(path, options);
      const broken = { metadata: { name: "broken.test" }, versions: [{ version: "v1", freshness: "Stale" }] };
      return path === "/apis" ? { ...reply, items: [...reply.items, broken] } : reply;
    }
    const { discovery } = observe({ read });
    await assert.rejects(
      discovery.find({ group: "broken.test", kind: "Gauge" }),
      /discovery fails for broken.test\/v1/,
    );
    await assert.rejects(discovery.find({ kind: "Gauge" }), /Cannot tell whether "Gauge" is served/);
    assert.equal(await discovery.find({ group: "apps", kind: "Gauge" }), undefined);
    assert.equal((await discovery.find({ kind: "Pod" })).resource.plural, "pods");
  });

  it("lets one caller give up without failing the others", async () => {
    const { discovery } = observe();
    const controller = new AbortController();
    const [impatient, patient] = [discovery.find({ kind: "Pod" }, controller.signal), discovery.find({ kind: "Pod" })];
    controller.abort(new Error("Gave up"));
    await assert.rejects(impatient, /Gave up/);
    assert.equal((await patient).resource.plural, "pods");
  });

  it("recovers a second after a failed refresh", async () => {
    let down = true;
    const read = (path, options) => down ? Promise.reject(new ApiError(500, "Down")) : admin.read(path, options);
    const { discovery, clock } = observe({ read });
    await assert.rejects(discovery.find({ kind: "Pod" }), /Down/);
    down = false;
    clock.time += 1000;
    assert.equal((await discovery.find({ kind: "Pod" })).resource.plural, "pods");
  });
});
