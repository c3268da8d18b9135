import assert from "node:assert/strict";
import { after, describe, it } from "node:test";
import { systemClock as clock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { EventRecorder } from "../../src/engine/event-recorder.ts";
import { Informer } from "../../src/engine/informer.ts";
import { connect } from "../../src/kube/connect.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { CONFIG_MAPS, object, recordingLogger } from "./fixtures.ts";

const EVENTS = { ...CONFIG_MAPS, group: "events.k8s.io", kind: "Event", plural: "events" };

const cluster = await useCluster();
const { client } = await connect({ kubeconfig: cluster.kubeconfig }, { clock, log: silentLogger });
after(() => client.close());

/** The real client, with some methods replaced. */
function clientWith(overrides) {
  return new Proxy(client, { get: (target, name) => overrides[name] ?? target[name].bind(target) });
}

function createConfigMap(namespace, name, labels = {}) {
  return client.create(CONFIG_MAPS, { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name, labels } });
}

async function withInformer(options, test) {
  const stop = new AbortController();
  const changes = [];
  const onChange = (before, after) =>
    changes.push(`${after ? before ? "~" : "+" : "-"}${(after ?? before).metadata.name}`);
  const informer = new Informer({ client, resource: CONFIG_MAPS, clock, log: silentLogger, onChange, ...options });
  const running = informer.run(stop.signal);
  try {
    await test(informer, changes);
  } finally {
    stop.abort();
    await running;
  }
}

describe("Informer on the API server", () => {
  it("follows objects into and out of a selector, across pages and namespaces", async () => {
    const namespaces = await Promise.all([cluster.namespace("informer"), cluster.namespace("informer")]);
    for (const name of "abc") await createConfigMap(namespaces[0], name, { watch: "yes" });
    await createConfigMap(namespaces[1], "d");
    const paged = clientWith({ list: (resource, options) => client.list(resource, { ...options, limit: 2 }) });
    await withInformer({ client: paged, namespaces, labelSelector: "watch" }, async (informer, changes) => {
      await eventually(() => informer.state.phase === "watching");
      for (const watch of ["yes", "still", null]) {
        await client.patch(CONFIG_MAPS, { namespace: namespaces[1], name: "d" }, { metadata: { labels: { watch } } });
      }
      await eventually(() => assert.deepEqual(changes, ["+a", "+b", "+c", "+d", "~d", "-d"]));
    });
  });

  it("reads its own writes while the watch lags, and reports only the deletion", async () => {
    const namespace = await cluster.namespace("informer");
    const gate = Promise.withResolvers();
    const lagging = clientWith({ watch: (...args) => gate.promise.then(() => client.watch(...args)) });
    await withInformer(
      { client: lagging, namespaces: [namespace], labelSelector: "watch" },
      async (informer, changes) => {
        try {
          await eventually(() => informer.synced);
          informer.store.remember(await createConfigMap(namespace, "kept", { watch: "yes" }));
          const doomed = informer.store.remember(await createConfigMap(namespace, "doomed", { watch: "yes" }));
          await client.delete(CONFIG_MAPS, doomed.metadata);
          informer.store.forget(doomed);
          assert.deepEqual([...informer.store.keys()], [`${namespace}/kept`]);
        } finally {
          gate.resolve();
        }
        await eventually(() => assert.deepEqual(changes, ["-doomed"]));
        assert.deepEqual([...informer.store.keys()], [`${namespace}/kept`]);
      },
    );
  });

  it("follows a CRD that is installed late and then removed", async () => {
    const namespace = await cluster.namespace("informer");
    const group = `${namespace}.example.com`;
    const resource = { ...CONFIG_MAPS, group, kind: "Gadget", plural: "gadgets" };
    await withInformer({ resource }, async (informer, changes) => {
      await eventually(() => informer.state.phase === "missing");
      await cluster.apply({
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "CustomResourceDefinition",
        metadata: { name: `gadgets.${group}` },
        spec: {
          group,
          scope: "Namespaced",
          names: { kind: "Gadget", plural: "gadgets" },
          versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
        },
      });
      await eventually(() => informer.state.phase === "watching");
      await client.create(resource, { apiVersion: `${group}/v1`, kind: "Gadget", metadata: { namespace, name: "g" } });
      await eventually(() => informer.store.size === 1);
      await cluster.kubectl(["delete", "crd", `gadgets.${group}`, "--wait=false"]);
      await eventually(() => informer.state.phase === "missing");
      assert.deepEqual(changes, ["+g", "-g"]);
    });
  });
});

describe("EventRecorder on the API server", () => {
  const WARNING = { type: "Warning", reason: "Failed", action: "Reconcile", note: "No such field" };

  async function setUp() {
    const namespace = await cluster.namespace("events");
    const log = recordingLogger();
    return {
      log,
      regarding: object("site", 1, { namespace, uid: namespace }),
      events: async () => (await client.list(EVENTS, { namespace })).items,
      recorderOn: (client) =>
        new EventRecorder({ client, clock, log, controller: "example.com/test", instance: "i".repeat(200) }),
    };
  }

  it("merges a batch's Normal notes, and cuts a long one between characters", async () => {
    const { regarding, events, recorderOn, log } = await setUp();
    const recorder = recorderOn(client);
    for (const note of ["Made a", "Made b"]) recorder.record(regarding, { ...WARNING, type: "Normal", note });
    recorder.record(regarding, { ...WARNING, note: "😀".repeat(2000) });
    await recorder.close();
    assert.deepEqual((await events()).map((event) => event.note).sort(), ["Made a; Made b", `${"😀".repeat(255)}...`]);
    assert.deepEqual(log.lines, []);
  });

  it("counts repeats in a series, and makes the Event again if it has expired", async () => {
    const { regarding, events, recorderOn } = await setUp();
    const recorder = recorderOn(client);
    const counts = async () => (await events()).map((event) => event.series?.count);
    recorder.record(regarding, WARNING);
    const first = await waitFor(async () => (await events())[0]);
    recorder.record(regarding, WARNING);
    await eventually(async () => assert.deepEqual(await counts(), [2]));
    await client.delete(EVENTS, first.metadata);
    recorder.record(regarding, WARNING);
    await recorder.close();
    assert.deepEqual(await counts(), [3]);
  });

  it("writes a once event once, across resyncs and restarts", async () => {
    const { regarding, events, recorderOn } = await setUp();
    const calls = [];
    const spy = (method) => (...args) => calls.push(method) && client[method](...args);
    for (let start = 0; start < 2; start++) {
      const recorder = recorderOn(clientWith({ get: spy("get"), create: spy("create"), patch: spy("patch") }));
      recorder.record(regarding, { ...WARNING, once: true });
      await waitFor(async () => (await events())[0]);
      recorder.record(regarding, { ...WARNING, once: true });
      await recorder.close();
    }
    assert.deepEqual(calls, ["get", "create", "get"]);
  });

  it("records an Event about a cluster-scoped object whose name no Event could have", async () => {
    const { regarding: { metadata: { uid } }, recorderOn, log } = await setUp();
    const recorder = recorderOn(client);
    const metadata = { name: `:System:${"x".repeat(240)}`, uid };
    recorder.record({ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata }, WARNING);
    await recorder.close();
    const { items } = await client.list(EVENTS, { namespace: "default", fieldSelector: `regarding.uid=${uid}` });
    assert.deepEqual([items.length, log.lines], [1, []]);
  });

  it("says nothing when the object's namespace has gone", async () => {
    const { recorderOn, log } = await setUp();
    const recorder = recorderOn(client);
    recorder.record(object("site", 1, { namespace: "no-such-namespace" }), WARNING);
    await recorder.close();
    assert.deepEqual(log.lines, []);
  });
});
