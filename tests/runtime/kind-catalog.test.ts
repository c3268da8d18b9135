import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { KindCatalog } from "../../src/reconcile/kind-catalog.ts";
import { recordingLogger } from "../support/operator.ts";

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
