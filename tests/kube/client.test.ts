import assert from "node:assert/strict";
import { after, describe, it } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { listObjects, listPages } from "../../src/kube/client.ts";
import { connect } from "../../src/kube/connect.ts";
import { ApiError, ConnectionError } from "../../src/kube/errors.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { base64, withStubs } from "../support/stub-server.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const MAPS = { group: "", version: "v1", kind: "ConfigMap", plural: "configmaps", namespaced: true, hasStatus: false };
const APPLY = { fieldManager: "test", force: false };

const cluster = await useCluster();
const namespace = await cluster.namespace("client");

function configMap(name, data = {}, metadata = {}) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace, ...metadata }, data };
}

async function watchOptions(client, options) {
  const { resourceVersion } = await client.list(MAPS, { namespace });
  return { namespace, resourceVersion, timeoutSeconds: 300, ...options };
}

const warnings = [];
const log = { ...silentLogger, warn: (_message, fields) => warnings.push(fields.warning) };
const { client } = await connect({ kubeconfig: cluster.kubeconfig }, { clock: systemClock, log });

describe("the client", () => {
  after(() => client.close());

  it("creates, reads, replaces, patches and deletes", async () => {
    const name = { name: "life", namespace };
    const created = await client.create(MAPS, configMap("life", { a: "1" }));
    await client.replace(MAPS, { ...created, data: { b: "2" } });
    await assert.rejects(client.replace(MAPS, created), { code: 409, reason: "Conflict" });
    await client.patch(MAPS, name, { data: { c: "3" } });
    await client.patch(MAPS, name, [{ op: "remove", path: "/data/b" }], { type: "json" });
    await client.patch(MAPS, name, { data: { d: "4" } }, { dryRun: true });
    assert.deepEqual((await client.get(MAPS, name)).data, { c: "3" });
    await assert.rejects(client.delete(MAPS, name, { uid: "another" }), { code: 409 });
    assert.equal(await client.delete(MAPS, name, { uid: created.metadata.uid }), undefined);
    assert.equal(await client.get(MAPS, name), undefined);
    assert.equal(await client.delete(MAPS, name), undefined);
  });

  it("gives a deleted object only while it is terminating", async () => {
    const held = await client.create(MAPS, configMap("held", {}, { finalizers: ["example.test/hold"] }));
    assert.ok((await client.delete(MAPS, held.metadata)).metadata.deletionTimestamp);
    const accounts = { ...MAPS, kind: "ServiceAccount", plural: "serviceaccounts" };
    await client.create(accounts, { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "gone", namespace } });
    assert.equal(await client.delete(accounts, { name: "gone", namespace }), undefined);
  });

  it("applies any text unchanged, and reports conflicts with their causes", async () => {
    const text = 'a\u007f \u0085 \u0090 \u2028 \u2029 \ufeff \ufffe \uffff 🎻 \0 \\u0041 / #: "\n';
    assert.equal((await client.apply(MAPS, configMap("text", { text }), APPLY)).data.text, text);
    const changed = configMap("text", { text: "new" });
    const error = await client.apply(MAPS, changed, { fieldManager: "other", force: false }).catch((error) => error);
    assert.deepEqual(error.causes.map(({ field }) => field), [".data.text"]);
    assert.equal((await client.apply(MAPS, changed, { fieldManager: "other", force: true })).data.text, "new");
  });

  it("lists in pages, with kinds filled in", async () => {
    for (const name of ["p1", "p2", "p3"]) await client.create(MAPS, configMap(name, {}, { labels: { set: "pages" } }));
    const selection = { namespace, labelSelector: "set in (pages)" };
    const first = await client.list(MAPS, { ...selection, limit: 2 });
    const second = await client.list(MAPS, { ...selection, continue: first.continue, resourceVersion: "1" });
    assert.deepEqual(second.items.map((item) => [item.apiVersion, item.kind, item.metadata.name]), [
      ["v1", "ConfigMap", "p3"],
    ]);
    const pages = await Array.fromAsync(listPages(client, MAPS, selection));
    assert.deepEqual(pages.map(({ items }) => items.length), [3]);
  });

  it("asks for the next page early only when told to, and reports its failure in its turn", async () => {
    for (const readsAhead of [false, true]) {
      const asked = [];
      const list = (resource, options) =>
        asked.push(options.continue) === 3
          ? Promise.reject(new Error("Expired"))
          : client.list(resource, { ...options, limit: 1 });
      const pages = listPages({ list }, MAPS, { namespace, labelSelector: "set in (pages)", readsAhead });
      for (const [index, name] of ["p1", "p2"].entries()) {
        assert.equal((await pages.next()).value.items[0].metadata.name, name);
        assert.equal(asked.length, index + (readsAhead ? 2 : 1));
      }
      await assert.rejects(pages.next(), /Expired/);
    }
  });

  it("gives every object once when a page has expired", async () => {
    const list = (resource, options) =>
      options.continue
        ? Promise.reject(new ApiError(410, "The provided continue parameter is too old"))
        : client.list(resource, { ...options, limit: options.limit && 1 });
    const objects = listObjects({ list }, MAPS, { namespaces: [namespace], labelSelector: "set in (pages)" });
    assert.deepEqual((await Array.fromAsync(objects)).map(({ metadata }) => metadata.name), ["p1", "p2", "p3"]);
  });

  it("watches until it is aborted, and rejects with the reason", async () => {
    const controller = new AbortController();
    const options = await watchOptions(client, { signal: controller.signal, fieldSelector: "metadata.name=seen" });
    await client.create(MAPS, configMap("seen"));
    await client.patch(MAPS, { name: "seen", namespace }, { data: { a: "1" } });
    await client.delete(MAPS, { name: "seen", namespace });
    const types = [];
    const watch = client.watch(MAPS, options, ({ type }) => types.push(type) === 2 && controller.abort("enough"));
    await assert.rejects(watch, (reason) => reason === "enough");
    assert.deepEqual(types, ["ADDED", "MODIFIED"]);
  });

  it("refuses names that would reach another path, and encodes the rest", async () => {
    for (const name of ["", ".", "..", "a/status", "a%2Fb"]) {
      await assert.rejects(client.delete(MAPS, { name, namespace }), { message: /^The ConfigMap name must not/ });
      await assert.rejects(client.get(MAPS, { name: "a", namespace: name }), { message: /^The namespace must not/ });
    }
    await client.create(MAPS, configMap("plain"));
    assert.equal(await client.get(MAPS, { name: "plain?x=#", namespace }), undefined);
  });

  it("reports a plain-text 404, and logs each of the server's warnings once", async () => {
    await assert.rejects(client.read("/apis/none.test/v1"), { code: 404, message: /404 page not found/ });
    for (const name of ["w1", "w2"]) await client.create(MAPS, { ...configMap(name), typo: 1 });
    assert.deepEqual(warnings, ['unknown field "typo"']);
  });

  it(
    "impersonates, and keeps the words of a 403",
    withStubs(async ({ clientFor }) => {
      const server = { "server": cluster.server, "certificate-authority-data": base64(cluster.caPem) };
      const user = {
        "token": cluster.adminToken,
        "as": "zoë",
        "as-groups": ["a", "b"],
        "as-user-extra": { "x/y": ["1"] },
      };
      const visitor = await clientFor(server, user);
      await assert.rejects(visitor.list(MAPS, { namespace }), {
        code: 403,
        message: /User "zoë" cannot list resource "configmaps"/,
      });
      const reviews = {
        group: "authentication.k8s.io",
        version: "v1",
        plural: "selfsubjectreviews",
        namespaced: false,
      };
      const { userInfo } = (await visitor.create(reviews, { metadata: {} })).status;
      assert.deepEqual([userInfo.groups, userInfo.extra], [["a", "b", "system:authenticated"], { "x/y": ["1"] }]);
      await assert.rejects(clientFor(server, { token: "wrong" }), {
        message: /^The API server at \S+ refused the credentials of the context "test" in ".+": Unauthorized$/,
      });
    }),
  );
});

describe("the client behind a faulty network", () => {
  function withProxy(test) {
    return async () => {
      const proxy = await startFaultProxy(cluster);
      const [clock, responses] = [new VirtualClock(), []];
      const onResponse = (verb, code) => responses.push(`${verb} ${code}`);
      const { client } = await connect({ kubeconfig: proxy.kubeconfig }, { clock, log: silentLogger, onResponse });
      responses.length = proxy.requests.length = 0;
      try {
        await test({ proxy, client, clock, responses });
      } finally {
        client.close();
        await proxy.stop();
      }
    };
  }

  it(
    "waits for Retry-After, and retries no other refusal",
    withProxy(async ({ proxy, client, clock, responses }) => {
      proxy.answer({ verb: "create" }, 429, { times: 1, headers: { "retry-after": "2" } });
      const created = client.create(MAPS, configMap("patient"));
      await eventually(() => responses.length === 1);
      await clock.advance(1999);
      await client.read("/version");
      assert.equal(proxy.writes().length, 1);
      await clock.advance(1);
      await created;
      proxy.answer({ verb: "list" }, 500);
      await assert.rejects(client.list(MAPS), { code: 500 });
      assert.deepEqual(responses, ["create 429", "get 200", "create 201", "list 500"]);
      assert.equal(proxy.writes()[1].body.metadata.name, "patient");
    }),
  );

  it(
    "stops after ten postponements",
    withProxy(async ({ proxy, client }) => {
      proxy.answer({}, 503, { headers: { "retry-after": "0" } });
      await assert.rejects(client.list(MAPS), { code: 503 });
      assert.equal(proxy.requests.length, 11);
    }),
  );

  it(
    "starts no request once aborted, not even a retry",
    withProxy(async ({ proxy, client, clock, responses }) => {
      const controller = new AbortController();
      const options = { signal: controller.signal };
      proxy.answer({ verb: "create" }, 429, { headers: { "retry-after": "1" } });
      const created = client.create(MAPS, configMap("never"), options).catch((reason) => reason);
      await eventually(() => responses.length === 1);
      controller.abort("lost the lease");
      assert.equal(await created, "lost the lease");
      assert.equal(await client.create(MAPS, configMap("never"), options).catch((reason) => reason), "lost the lease");
      await clock.advance(2000);
      await client.read("/version");
      assert.equal(proxy.writes().length, 1);
    }),
  );

  it(
    "repeats only a read when the reply is reset",
    withProxy(async ({ proxy, client, responses }) => {
      proxy.resetMidReply({ resource: "configmaps" }, { times: 2 });
      await assert.rejects(client.create(MAPS, configMap("reset")), ConnectionError);
      assert.ok(await client.get(MAPS, { name: "reset", namespace }));
      assert.deepEqual(responses, ["create 0", "get 0", "get 200"]);
    }),
  );

  it(
    "tells a watch's clean end from a cut and from an ERROR event",
    withProxy(async ({ proxy, client }) => {
      const watch = async (onOpen) => await client.watch(MAPS, await watchOptions(client, { onOpen }), () => {});
      await watch(() => proxy.endWatches());
      await assert.rejects(watch(() => proxy.cutWatches()), ConnectionError);
      await assert.rejects(watch(() => proxy.dropConnections()), ConnectionError);
      await assert.rejects(watch(() => proxy.injectWatchError()), { code: 410, reason: "Expired" });
    }),
  );

  it(
    "delivers held requests and delayed events once they are let go",
    withProxy(async ({ proxy, client }) => {
      const order = [];
      const options = await watchOptions(client, { fieldSelector: "metadata.name=late" });
      const releaseEvents = proxy.delayWatchEvents({});
      const watch = client.watch(MAPS, options, ({ type }) => (order.push(type), proxy.endWatches()));
      const releaseWrite = proxy.hang({ verb: "create" });
      proxy.before({ verb: "create" }, () => order.push("arrived"));
      const created = client.create(MAPS, configMap("late"));
      await eventually(() => proxy.writes().length === 1 && proxy.openWatches().length === 1);
      assert.equal(await client.get(MAPS, { name: "late", namespace }), undefined);
      releaseWrite();
      order.push((await created).kind);
      releaseEvents();
      await watch;
      assert.deepEqual(order, ["arrived", "ConfigMap", "ADDED"]);
    }),
  );

  it(
    "notices a silent connection within 40 s, and recovers",
    withProxy(async ({ proxy, client, clock }) => {
      const opened = Promise.withResolvers();
      const watch = client.watch(MAPS, await watchOptions(client, { onOpen: opened.resolve }), () => {});
      const failed = assert.rejects(watch, /the connection went silent$/);
      await opened.promise;
      // The worst moment: just after a PING was answered.
      await clock.advance(10_000);
      await client.read("/version");
      const restore = proxy.blackHole();
      await clock.advance(40_000);
      await failed;
      restore();
      assert.ok((await client.list(MAPS, { namespace })).resourceVersion);
    }),
  );
});
