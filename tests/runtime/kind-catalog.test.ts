import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { KindCatalog } from "../../src/engine/kind-catalog.ts";
import { recordingLogger } from "../support/operator.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

describe("the kinds that are waited for", () => {
  it("outlast the pass that asked, however many, and are dropped later unless the Katalog names them", async () => {
    let now = 0;
    const discovery = { find: () => Promise.resolve(undefined) };
    const kinds = new KindCatalog({ discovery, clock: { now: () => now }, log: recordingLogger() });
    const chosen = Array.from({ length: 300 }, (_, index) => ({ kind: `Chosen${index}` }));
    await kinds.require({ kind: "Declared" });
    for (const query of chosen) await kinds.load(query);
    assert.equal(chosen.filter((query) => kinds.peek(query)).length, 300);

    now += 3_600_000;
    await kinds.load({ kind: "Another" });
    assert.equal(chosen.filter((query) => kinds.peek(query)).length, 0);
    assert.ok(kinds.peek({ kind: "Declared" }));
  });
});

describe("a kind whose schema is not published", () => {
  const resource = { group: "example.test", version: "v1", kind: "Box", plural: "boxes" };

  /** A running catalog that has loaded the kind, on a server that publishes its schema at `publishedAt`. */
  async function follow(publishedAt) {
    const [clock, stop] = [new VirtualClock(), new AbortController()];
    const seen = { looks: 0, changes: [] };
    const find = () => {
      seen.looks++;
      return Promise.resolve(clock.now() < publishedAt ? { resource, isUnpublished: true } : { resource });
    };
    const kinds = new KindCatalog({ discovery: { find, invalidate() {} }, clock, log: recordingLogger() });
    kinds.listen((_, isDifferent) => isDifferent && seen.changes.push(clock.now()), stop.signal);
    const running = kinds.run(stop.signal);
    await kinds.require(resource);
    await clock.advance(86_400_000);
    stop.abort();
    await running;
    return { ...seen, info: kinds.peek(resource).info };
  }

  it("gets its type once it is, and its operators are told", async () => {
    assert.deepEqual(await follow(30_000), { looks: 3, changes: [70_000], info: { resource } });
  });

  it("is asked for three more times, and then costs no requests", async () => {
    assert.deepEqual(await follow(Infinity), { looks: 4, changes: [], info: { resource, isUnpublished: true } });
  });
});
