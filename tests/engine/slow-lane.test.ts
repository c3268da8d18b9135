import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { SlowLane, SlowQueue } from "../../src/engine/slow-lane.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

function setUp() {
  const clock = new VirtualClock();
  const turns = [];
  /** Each turn holds the event loop for 10 ms, or never ends if `hangs`. */
  function entry(keys, { hangs = false, fails = false } = {}) {
    const queue = new SlowQueue(SlowLane.of(clock), (key) => {
      turns.push([key, clock.now()]);
      queue.start(key);
      if (hangs) return;
      clock.after(10, () => {
        queue.lane.spend(10);
        if (fails) queue.lane.waste(10);
        queue.finish(key);
      });
    });
    for (const key of keys) queue.add(key);
    return queue;
  }
  return { clock, turns, entry, lane: SlowLane.of(clock) };
}

describe("SlowLane", () => {
  it("rotates among entries, and among the namespaces of each", async () => {
    const { clock, turns, entry } = setUp();
    entry(["a/1", "a/2", "a/3", "a/4", "b/1"]);
    entry(["c/1", "c/2"]);
    await clock.advance(1000);
    assert.deepEqual(turns.map(([key]) => key), ["a/1", "c/1", "a/2", "c/2", "b/1", "a/3", "a/4"]);
    assert.equal(clock.timers, 0);
  });

  it("takes a quarter of the time beside ordinary work, and half once that has ended", async () => {
    const { clock, turns, entry, lane } = setUp();
    lane.noteOrdinaryWork();
    entry(Array.from({ length: 300 }, (_, index) => `${index}`));
    await clock.advance(4999);
    assert.equal(turns.length, 125);
    await clock.advance(1000);
    assert.equal(turns.length, 175);
  });

  it("gives work that fails a nineteenth of the time", async () => {
    const { clock, turns, entry, lane } = setUp();
    lane.noteOrdinaryWork();
    entry(["a", "b", "c"], { fails: true });
    await clock.advance(1000);
    assert.deepEqual(turns.map(([, time]) => time), [0, 190, 380]);
  });

  it("gives every other turn to keys that have succeeded before", async () => {
    const { clock, turns, entry } = setUp();
    const queue = entry(["a", "b", "c", "d"]);
    for (const key of ["X", "Y"]) queue.add(key, true);
    await clock.advance(1000);
    assert.equal(turns.map(([key]) => key).join(""), "aXbYcd");
  });

  it("goes on with other entries past a turn that hangs, but gives its entry no second one", async () => {
    const { clock, turns, entry } = setUp();
    const stuck = entry(["a", "b"], { hangs: true });
    entry(["c"]);
    await clock.advance(60_000);
    assert.deepEqual(turns, [["a", 0], ["c", 1000]]);
    stuck.finish("a");
    assert.deepEqual(turns.at(-1), ["b", 60_000]);
  });

  it("keeps a turn that came while its key was still being worked on", () => {
    const queue = new SlowQueue(setUp().lane, () => {});
    queue.start("a");
    queue.add("a");
    assert.equal(queue.hasTurn("a"), false);
    queue.finish("a");
    queue.start("a");
    assert.equal(queue.hasTurn("a"), true);
  });

  it("passes over a key that has gone, and frees the lane of an entry that stops", () => {
    const { clock, turns, entry } = setUp();
    const stopping = entry(["a", "b"], { hangs: true });
    entry(["c", "d"], { hangs: true }).delete("c");
    stopping.clear();
    assert.deepEqual(turns, [["a", 0], ["d", 0]]);
    assert.equal(clock.timers, 0);
  });
});
