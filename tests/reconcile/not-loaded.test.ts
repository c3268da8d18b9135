import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { firstLoaded, flatMapLoaded, NotLoaded, whenLoaded } from "../../src/cache/not-loaded.ts";

const ITEMS = Array.from({ length: 1000 }, (_, index) => index);

/** Runs `compute` with a lookup that has to load each item, and counts the starts and the loads. */
async function counted(compute) {
  const loaded = new Set();
  let starts = 0;
  function look(item) {
    if (!loaded.has(item)) throw new NotLoaded(() => Promise.resolve(loaded.add(item)));
    return item;
  }
  const result = await whenLoaded(() => (starts++, compute(look)), new AbortController().signal);
  return { result, starts, loads: loaded.size };
}

describe("pure code that lacks many objects", () => {
  it("starts again only once where it needs them all", async () => {
    const all = await counted((look) => flatMapLoaded(ITEMS, (item) => [look(item)]));
    assert.deepEqual(all, { result: ITEMS, starts: 2, loads: 1000 });
  });

  it("loads sixteen at a time where it needs the first that fits", async () => {
    const first = await counted((look) => firstLoaded(ITEMS, (item) => look(item) >= 40 ? item : undefined));
    assert.deepEqual(first, { result: 40, starts: 4, loads: 48 });
  });
});
