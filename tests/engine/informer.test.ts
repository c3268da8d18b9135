import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Informer } from "../../src/engine/informer.ts";
import { ApiError, ConnectionError } from "../../src/kube/errors.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { CONFIG_MAPS, describeChange, object, recordingLogger } from "./fixtures.ts";

/** Serves `items` two to a page. `fault` may throw to fail a request, and the test drives the open `watches`. */
class FakeServer {
  items = [object("a", 1), object("b", 2), object("c", 3)];
  version = "10";
  requests = [];
  watches = [];
  fault = () => {};

  async list(_resource, options) {
    this.requests.push(options.limit === 1 ? "probe" : options.continue ? "page" : "list");
    await this.fault(options);
    const items = this.items.filter((item) => !options.namespace || item.metadata.namespace === options.namespace);
    if (!options.limit) return { items, resourceVersion: this.version };
    const end = Number(options.continue ?? 0) + 2;
    return {
      items: items.slice(end - 2, end),
      resourceVersion: this.version,
      continue: end < items.length ? `${end}` : undefined,
    };
  }

  async watch(_resource, options, onEvent) {
    this.requests.push(`watch ${options.resourceVersion}`);
    await this.fault(options);
    options.signal.throwIfAborted();
    const { promise, resolve: end, reject: fail } = Promise.withResolvers();
    options.signal.addEventListener("abort", () => fail(options.signal.reason));
    options.onOpen();
    this.watches.unshift({ options, end, fail, send: (type, object) => onEvent({ type, object }) });
    this.onWatch?.(this.watches[0]);
    return promise;
  }
}

function failWith(error, when = () => true) {
  return (options) => {
    if (when(options)) throw error;
  };
}

async function start(options = {}, server = new FakeServer()) {
  const [clock, log, stop] = [new VirtualClock(), recordingLogger(), new AbortController()];
  const [changes, states, restarts] = [[], [], []];
  const informer = new Informer({
    client: server,
    resource: CONFIG_MAPS,
    clock,
    log,
    onChange: (before, after) => changes.push(describeChange(before, after)),
    onState: (state) => states.push(state.phase),
    onRestart: (cause) => restarts.push(cause),
    ...options,
  });
  const running = informer.run(stop.signal);
  await clock.advance(0);
  const initial = { changes: changes.splice(0), requests: server.requests.splice(0) };
  return { server, clock, log, stop, informer, running, changes, states, restarts, initial };
}

describe("Informer", () => {
  it("lists every page, and watches from the list's version", async () => {
    const { informer, initial, states } = await start();
    assert.deepEqual(initial, {
      changes: ["none > a@1", "none > b@2", "none > c@3"],
      requests: ["list", "page", "watch 10"],
    });
    assert.deepEqual([informer.synced, states], [true, ["watching"]]);
  });

  it("resumes from a bookmark after a clean end, and tells a timeout from a close", async () => {
    const { server, clock, restarts, states } = await start();
    server.watches[0].send("BOOKMARK", object("", 20));
    await clock.advance(server.watches[0].options.timeoutSeconds * 1000);
    server.watches[0].end();
    await clock.advance(0);
    server.watches[0].end();
    await clock.advance(200);
    assert.deepEqual([server.requests, restarts, states], [["watch 20", "watch 20"], ["timeout", "closed"], [
      "watching",
    ]]);
  });

  const expired = new ApiError(410, "Too old", { reason: "Expired" });
  const tooLarge = new ApiError(504, "Timeout", { causes: [{ reason: "ResourceVersionTooLarge" }] });
  for (const [form, error] of [["event", expired], ["status", expired], ["status", tooLarge]]) {
    it(`relists once after a ${error.code} ${form}, and reports only the differences`, async () => {
      const { server, clock, changes, restarts } = await start();
      Object.assign(server, { items: [object("a", 1), object("b", 12)], version: "15" });
      server.fault = failWith(error, (options) => options.resourceVersion === "10");
      if (form === "event") server.watches[0].fail(error);
      else server.watches[0].end();
      await clock.advance(60_000);
      assert.deepEqual(server.requests.filter((request) => request !== "watch 10"), ["list", "watch 15"]);
      assert.deepEqual([changes, restarts.at(-1)], [["b@2 > b@12", "c@3 > none"], "expired"]);
    });
  }

  it("takes the whole list at once if its pages expire, and keeps nothing of those", async () => {
    const server = new FakeServer();
    server.fault = (options) => {
      if (!options.continue) return;
      Object.assign(server, { items: [object("b", 2), object("c", 3), object("d", 4)], version: "15" });
      throw expired;
    };
    const { informer } = await start({}, server);
    assert.deepEqual([informer.store.size, server.watches[0].options.resourceVersion], [3, "15"]);
  });

  it("shows nothing of a list that fails midway", async () => {
    const fault = failWith(new ConnectionError("Reset"), (options) => options.continue);
    const server = Object.assign(new FakeServer(), { fault });
    const { informer, clock, changes } = await start({}, server);
    assert.deepEqual([informer.store.size, informer.synced], [0, false]);
    Object.assign(server, { items: [object("z", 9)] });
    await clock.advance(200);
    assert.deepEqual(changes, ["none > z@9"]);
  });

  it("backs off through an outage, logs it once and resumes without a relist", async () => {
    const { server, clock, log, states } = await start();
    const error = new ConnectionError("Refused");
    server.fault = failWith(error);
    server.watches[0].fail(error);
    await clock.advance(120_000);
    assert.ok(server.requests.length < 35);
    server.fault = () => {};
    await clock.advance(8000);
    assert.deepEqual(states, ["watching", "broken", "watching"]);
    await clock.advance(60_000);
    assert.deepEqual(server.requests.filter((request) => request !== "watch 10"), ["probe"]);
    assert.deepEqual(log.lines, [
      "warn: Cannot watch configmaps, and will keep trying: Refused",
      "info: Watching configmaps again",
    ]);
  });

  it("makes no storm when every watch closes at once, even if asked to relist each time", async () => {
    const server = Object.assign(new FakeServer(), { items: [], onWatch: (watch) => watch.end() });
    const onRestart = () => server.watches.length > 1 && server.watches.length < 100 && informer.relist();
    const { clock, informer } = await start({ onRestart }, server);
    await clock.advance(60_000);
    assert.ok(server.watches.length > 5 && server.watches.length < 20);
  });

  it("lists past an event that the server keeps failing to send", async () => {
    const { server, clock, log } = await start();
    server.version = "11";
    server.onWatch = (watch) => watch.options.resourceVersion === "10" && watch.fail(new ApiError(500, "Bad"));
    server.onWatch(server.watches[0]);
    await clock.advance(5000);
    assert.deepEqual(server.requests, ["watch 10", "watch 10", "list", "page", "watch 11"]);
    assert.equal(log.lines.filter((line) => line.startsWith("warn")).length, 1);
  });

  it("notices a restored server that accepts the watch and stays silent", async () => {
    const { server, clock, changes } = await start();
    Object.assign(server, { items: [object("a", 1), object("b", 2)], version: "2" });
    server.watches[0].fail(new ConnectionError("Reset"));
    await clock.advance(6000);
    assert.deepEqual([server.requests, changes], [["watch 10", "probe", "list", "watch 2"], ["c@3 > none"]]);
  });

  it("checks an answer that the watch never confirms", async () => {
    const { server, clock, informer, changes } = await start();
    informer.store.remember(object("z", 99));
    await clock.advance(600_000);
    server.watches[0].end();
    await clock.advance(0);
    assert.deepEqual(changes, ["z@99 > none"]);
  });

  it("empties the store while the kind is missing, and fills it when it returns", async () => {
    const { server, clock, informer, changes, states } = await start();
    server.fault = failWith(new ApiError(404, "Not found"));
    server.watches[0].end();
    await clock.advance(60_000);
    assert.deepEqual(changes, ["a@1 > none", "b@2 > none", "c@3 > none"]);
    server.fault = () => {};
    await clock.advance(8000);
    assert.deepEqual([informer.store.size, states], [3, ["watching", "missing", "watching"]]);
  });

  it("is synced only when every namespace is, and relists each without touching the others", async () => {
    const server = new FakeServer();
    server.items.push(object("x", 4, { namespace: "other" }));
    server.fault = failWith(new ApiError(403, "Forbidden"), (options) => options.namespace === "other");
    const { informer, clock, changes } = await start({ namespaces: ["ns", "other"] }, server);
    assert.deepEqual([informer.synced, informer.state.phase], [false, "broken"]);
    server.fault = () => {};
    await clock.advance(200);
    informer.store.remember(object("y", 50, { namespace: "unwatched" }));
    assert.deepEqual([informer.synced, informer.store.size, changes], [true, 4, ["none > x@4"]]);
  });

  it("trims afresh on relist, and reports no change", async () => {
    let mark = "old";
    const { informer, changes } = await start({ trim: (item) => ({ ...item, mark }) });
    assert.equal(informer.store.get("ns/a").mark, "old");
    mark = "new";
    await informer.relist();
    assert.deepEqual([...informer.store.values()].map((item) => item.mark), ["new", "new", "new"]);
    assert.deepEqual(changes, []);
    assert.equal(informer.store.remember(object("a", 11)).mark, "new");
  });

  it("carries on past a handler that throws", async () => {
    const { server, informer, log } = await start({ onChange: () => assert.fail("Broke") });
    server.watches[0].send("ADDED", object("d", 11));
    assert.deepEqual([informer.store.size, log.lines], [4, ["error: The onChange handler failed: Broke"]]);
  });

  it("stops in the middle of an outage, releasing a relist and leaving no timer", async () => {
    const { server, clock, informer, stop, running } = await start();
    server.fault = failWith(new ConnectionError("Refused"));
    const relisted = informer.relist();
    await clock.advance(1000);
    stop.abort();
    await Promise.all([running, relisted]);
    assert.equal(clock.timers, 0);
  });
});
