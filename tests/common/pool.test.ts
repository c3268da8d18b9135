import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { sleep } from "../../src/common/clock.ts";
import { mapPooled } from "../../src/common/pool.ts";
import { Semaphore } from "../../src/common/semaphore.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

/** `work` takes as many ms as it is given, and fails if that is odd. */
function timed() {
  const clock = new VirtualClock();
  const starts = [];
  async function work(ms) {
    starts.push(clock.now());
    await sleep(clock, ms);
    if (ms % 2) throw new Error(`Odd: ${ms}`);
    return ms;
  }
  return { clock, starts, work };
}

describe("a pool", () => {
  async function* slowly(items) {
    yield* items;
  }

  for (const [what, source] of [["a list", (items) => items], ["an async source", slowly]]) {
    it(`starts the next of ${what} as soon as a call ends, and keeps the order`, async () => {
      const { clock, starts, work } = timed();
      const results = mapPooled(source([30, 10, 10, 2]), 2, work);
      await clock.advance(100);
      assert.deepEqual([await results, starts], [[30, 10, 10, 2], [0, 0, 10, 20]]);
    });
  }

  it("takes no more after a failure, and throws it once the other calls have ended", async () => {
    const { clock, starts, work } = timed();
    const outcome = mapPooled([30, 5, 10], 2, work).catch(({ message }) => [message, clock.now()]);
    await clock.advance(100);
    assert.deepEqual([await outcome, starts], [["Odd: 5", 30], [0, 0]]);
  });

  it("maps nothing to nothing", async () => assert.deepEqual(await mapPooled([], 2, assert.fail), []));
});

describe("a semaphore", () => {
  it("admits tasks in order, and gets back the place of one that fails or stops waiting", async () => {
    const { clock, starts, work } = timed();
    const [semaphore, impatient] = [new Semaphore(1), new AbortController()];
    const outcomes = Promise.allSettled([
      semaphore.run(() => work(5)),
      semaphore.run(() => work(100), impatient.signal),
      semaphore.run(() => work(10)),
      semaphore.run(() => work(2)),
    ]);
    impatient.abort();
    await clock.advance(200);
    assert.deepEqual((await outcomes).map(({ value }) => value), [undefined, undefined, 10, 2]);
    assert.deepEqual(starts, [0, 5, 15]);
  });
});
