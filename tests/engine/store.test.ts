import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { Store } from "../../src/engine/store.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { describeChange, object } from "./fixtures.ts";

function setUp(items, version) {
  const clock = new VirtualClock();
  const store = new Store({ scopes: [undefined], clock, trim: (o) => o, indexBy: (o) => o.owner });
  const text = (changes) => changes.map((change) => describeChange(...change));
  function beginList(items, version) {
    const list = store.beginList(undefined);
    list.add(items);
    return () => text(list.commit(`${version}`));
  }
  beginList(items, version)();
  return {
    store,
    beginList,
    event: (type, object) => text(store.applyEvent(undefined, { type, object })),
    held: () => store.get("ns/a")?.metadata.resourceVersion,
    isSettled: () => !store.hasUnconfirmedOlderThan(undefined, -1),
  };
}

describe("Store", () => {
  it("holds once what its objects have in common", () => {
    const alike = (name, version) => ({ ...object(name, version), spec: { ports: [80] } });
    const { store, event } = setUp([alike("a", 1), alike("b", 2)], 2);
    event("ADDED", alike("c", 3));
    store.remember(alike("d", 4));
    assert.deepEqual([store.size, new Set(store.values().map(({ spec }) => spec)).size], [4, 1]);
  });

  it("keeps quiet about the echoes of our writes, without rolling back", () => {
    const { store, event, held, isSettled } = setUp([object("a", 8)], 8);
    store.remember(object("a", 10));
    assert.equal(store.remember(object("a", 9)).metadata.resourceVersion, "10");
    assert.deepEqual([event("MODIFIED", object("a", 9)), held()], [[], "10"]);
    assert.deepEqual([event("MODIFIED", object("a", 10)), isSettled()], [[], true]);
  });

  it("reports someone else's change that our later write hides", () => {
    const { store, event } = setUp([object("a", 1)], 1);
    store.remember(object("a", 3));
    assert.deepEqual(event("MODIFIED", object("a", 2)), ["a@1 > a@3"]);
  });

  it("ignores an answer that the watch has passed", () => {
    const { store, event, held, isSettled } = setUp([object("a", 1)], 1);
    event("DELETED", object("a", 3));
    store.remember(object("a", 2));
    assert.deepEqual([held(), isSettled()], [undefined, true]);
  });

  it("hides a forgotten object until its deletion is reported", () => {
    const { store, event, held, isSettled } = setUp([], 1);
    store.forget(store.remember(object("a", 2)));
    assert.deepEqual([event("ADDED", object("a", 2)), event("MODIFIED", object("a", 3)), held()], [[], [], undefined]);
    assert.deepEqual([event("DELETED", object("a", 4)), isSettled()], [["a@4 > none"], true]);
  });

  it("keeps a replacement through the forgetting and deletion of its predecessor", () => {
    const { store, event, held } = setUp([object("a", 1)], 1);
    store.remember(object("a", 3, { uid: "new" }));
    store.forget(object("a", 1));
    event("DELETED", object("a", 2));
    assert.equal(held(), "3");
  });

  it("keeps what happened during a list that doesn't show it", () => {
    const { store, beginList } = setUp([object("a", 1), object("b", 2)], 2);
    const commit = beginList([object("a", 1), object("b", 2)], 2);
    store.remember(object("a", 3));
    store.remember(object("c", 4));
    store.forget(object("b", 2));
    assert.deepEqual(commit(), []);
    assert.deepEqual([...store.values()], [object("a", 3), object("c", 4)]);
  });

  it("believes a later list whose versions went backwards", () => {
    const { store, beginList, isSettled } = setUp([object("a", 50), object("b", 5)], 50);
    store.remember(object("a", 60));
    store.remember(object("c", 61));
    store.forget(object("b", 5));
    assert.deepEqual(beginList([object("a", 4), object("b", 5)], 6)(), ["a@50 > a@4", "none > b@5", "c@61 > none"]);
    assert.ok(isSettled());
  });

  it("lets go of an answer that the watch passes without showing", () => {
    const { store, event, isSettled } = setUp([], 1);
    store.remember(object("a", 2));
    assert.deepEqual([event("BOOKMARK", object("", 2)), isSettled()], [["a@2 > none"], true]);
  });

  it("orders versions past 2^53", () => {
    const { store, held } = setUp([], "9007199254740992");
    store.remember(object("a", "9007199254740993"));
    assert.equal(held(), "9007199254740993");
  });

  it("lets the watch win where versions have no order", () => {
    const { store, event, held, isSettled } = setUp([object("a", "x")], "x");
    store.remember(object("a", "y"));
    assert.deepEqual([held(), event("MODIFIED", object("a", "y"))], ["y", []]);
    store.remember(object("a", "late"));
    event("BOOKMARK", object("", "z"));
    assert.deepEqual([held(), isSettled()], ["y", true]);
  });

  it("never goes back in time, and ends equal to the server, however answers and events interleave", async () => {
    const verbs = fc.constantFrom("write", "write", "delete", "answer", "event", "event", "list", "commit");
    const steps = fc.array(fc.tuple(verbs, fc.constantFrom("a", "b"), fc.boolean(), fc.nat(3)), {
      maxLength: 60,
      size: "max",
    });
    const property = fc.property(steps, (steps) => {
      const { store, event, beginList, isSettled } = setUp([], 0);
      const server = new Map();
      const [history, answers] = [[], []];
      const newest = { a: 0, b: 0 };
      const forgotten = new Set();
      let commit;
      const deliver = () => {
        const next = history[Number(store.position(undefined))];
        if (next) event(...next);
        return next;
      };
      for (const [verb, name, ours, pick] of steps) {
        const live = server.get(name);
        const version = history.length + 1;
        if (verb === "write") {
          const written = object(name, version, { uid: live?.metadata.uid ?? `u${version}`, owner: `o${pick % 2}` });
          server.set(name, written);
          history.push([live ? "MODIFIED" : "ADDED", written]);
          if (ours) answers.push(["remember", written]);
        } else if (verb === "delete" && live) {
          server.delete(name);
          history.push(["DELETED", object(name, version, { uid: live.metadata.uid })]);
          if (ours) answers.push(["forget", live]);
        } else if (verb === "answer" && answers.length > 0) {
          const [[method, answer]] = answers.splice(pick % answers.length, 1);
          store[method](answer);
          const { name, uid, resourceVersion } = answer.metadata;
          newest[name] = Math.max(newest[name], Number(resourceVersion));
          if (method === "forget") forgotten.add(uid);
        } else if (verb === "event" && !commit) deliver();
        else if (verb === "list") commit = beginList([...server.values()], history.length);
        else if (verb === "commit") commit = void commit?.();

        for (const { metadata } of store.values()) {
          assert.ok(Number(metadata.resourceVersion) >= newest[metadata.name] && !forgotten.has(metadata.uid));
          newest[metadata.name] = Number(metadata.resourceVersion);
        }
        for (const [name, { metadata }] of server) {
          if (Number(metadata.resourceVersion) === newest[name]) assert.ok(store.get(`ns/${name}`));
        }
        for (const owner of ["o0", "o1"]) {
          assert.deepEqual(new Set(store.indexed(owner)), new Set(store.values().filter((o) => o.owner === owner)));
        }
      }
      commit?.();
      while (deliver());
      assert.deepEqual(new Set(store.values()), new Set(server.values()));
      assert.ok(isSettled());
    });
    await fc.assert(property, { seed: 11, numRuns: 1000 });
  });
});
