import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { sleep, systemClock } from "../../src/common/clock.ts";
import { WorkQueue } from "../../src/engine/work-queue.ts";
import { runWorkers } from "../../src/engine/workers.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const DONE = { result: "done" };

function setUp(keys, clock = new VirtualClock()) {
  const queue = new WorkQueue({ clock, backoff: { initialMs: 100, maxMs: 100 } });
  for (const key of keys) queue.add(key);
  function start(count, handle) {
    const [stop, abort] = [new AbortController(), new AbortController()];
    const finished = [];
    const running = runWorkers({
      queue,
      count,
      clock,
      handle,
      timeoutMs: 1000,
      stop: stop.signal,
      abort: abort.signal,
      onFinish: (key, outcome, ms) => finished.push(`${key} ${outcome?.error?.message ?? outcome?.result} ${ms}`),
    });
    return { stop, abort, finished, running };
  }
  return { clock, queue, start };
}

describe("runWorkers", () => {
  it("retries a throw, requeues on request and then rests", async () => {
    const { clock, start } = setUp("a");
    const outcomes = [undefined, { result: "requeue", afterMs: 500 }, DONE];
    const { finished } = start(1, () => outcomes.shift() ?? assert.fail("Broke"));
    await clock.advance(500);
    assert.deepEqual(finished, ["a Broke 0", "a requeue 0"]);
    await clock.advance(100);
    assert.equal(finished[2], "a done 0");
    assert.equal(clock.timers, 0);
  });

  it("lets a change, but no resync, cut short a requeue that is a backoff", async () => {
    const { clock, queue, start } = setUp("a");
    const { finished } = start(1, () => ({ result: "requeue", afterMs: 500, isBackoff: true }));
    for (const [priority, passes] of [["resync", 1], ["change", 2]]) {
      await clock.advance(10);
      queue.add("a", priority);
      await clock.advance(10);
      assert.equal(finished.length, passes);
    }
    await clock.advance(500);
    assert.equal(finished.length, 3);
  });

  it("finishes what is in flight when stopped, and can run again", async () => {
    const { clock, start } = setUp("abc");
    const handle = () => sleep(clock, 50).then(() => DONE);
    const first = start(2, handle);
    await clock.advance(10);
    first.stop.abort();
    await clock.advance(200);
    await first.running;
    assert.deepEqual(first.finished, ["a done 50", "b done 50"]);
    const second = start(2, handle);
    await clock.advance(50);
    assert.deepEqual(second.finished, ["c done 50"]);
  });

  it("cancels what is in flight when aborted, and queues it again", async () => {
    const { clock, queue, start } = setUp("a");
    const pool = start(1, (_key, signal) => sleep(clock, 500, signal).then(() => signal.throwIfAborted()));
    await clock.advance(10);
    pool.abort.abort();
    await pool.running;
    await clock.advance(0);
    assert.deepEqual([pool.finished, queue.depth, clock.timers], [["a undefined 10"], 1, 0]);
  });

  it("frees the worker of a hung handler, but holds its key until it settles", async () => {
    const { clock, queue, start } = setUp("ab");
    const hang = Promise.withResolvers();
    const signals = [];
    const { finished } = start(1, (_key, signal) => signals.push(signal) === 1 ? hang.promise : DONE);
    await clock.advance(5000);
    queue.add("a");
    await clock.advance(5000);
    assert.deepEqual(finished, ["a Timed out after 1s 1000", "b done 0"]);
    assert.ok(signals[0].aborted);
    hang.reject(new Error("Late"));
    await clock.advance(0);
    assert.deepEqual(finished.slice(2), ["a done 0"]);
  });

  it("lets timers run during an endless backlog that does no I/O", async () => {
    const { queue, start } = setUp("abcdefgh", systemClock);
    let runs = 0;
    const pool = start(4, (key) => {
      if (++runs < 500_000) queue.add(key);
      return DONE;
    });
    await sleep(systemClock, 20);
    pool.stop.abort();
    await pool.running;
    assert.ok(runs > 0 && queue.depth > 0);
  });
});
