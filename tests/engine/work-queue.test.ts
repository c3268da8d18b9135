import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { runResync } from "../../src/engine/resync.ts";
import { WorkQueue } from "../../src/engine/work-queue.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const never = new AbortController().signal;

function setUp(options = {}) {
  const clock = new VirtualClock();
  return { clock, queue: new WorkQueue({ clock, backoff: { initialMs: 100, maxMs: 1000 }, ...options }) };
}

async function drain(queue) {
  const keys = [];
  while (queue.depth > 0) {
    keys.push(await queue.next(never));
    queue.done(keys.at(-1));
  }
  return keys;
}

/** Takes keys until the queue closes, and notes when each came. */
function consume(queue, clock, handle = () => {}) {
  const times = [];
  (async () => {
    for (let key; (key = await queue.next(never)) !== undefined; queue.done(key)) {
      times.push(clock.now());
      handle(key);
    }
  })();
  return times;
}

describe("WorkQueue", () => {
  it("collapses repeats, puts changes first and promotes a queued resync", async () => {
    const { queue } = setUp();
    for (const key of ["a", "b", "c"]) queue.add(key, "resync");
    for (const key of ["d", "b", "d"]) queue.add(key);
    queue.add("d", "resync");
    assert.deepEqual(await drain(queue), ["d", "b", "a", "c"]);
  });

  it("gives resyncs a turn during a flood of changes", async () => {
    const { queue } = setUp();
    queue.add("old", "resync");
    for (let i = 0; i < 100; i++) queue.add(`${i}`);
    assert.equal((await drain(queue)).indexOf("old"), 9);
  });

  it("lets namespaces take turns", async () => {
    const { queue } = setUp();
    for (const key of ["a/1", "a/2", "a/3", "b/1", "b/2", "c/1"]) queue.add(key);
    assert.deepEqual(await drain(queue), ["a/1", "b/1", "c/1", "a/2", "b/2", "a/3"]);
  });

  it("gives healthy keys every other turn of their namespace, and no more than that", async () => {
    const { queue } = setUp({ isHealthy: (key) => key.includes("ok") });
    for (const key of ["a/1", "a/2", "a/ok1", "a/ok2", "b/1"]) queue.add(key);
    assert.deepEqual(await drain(queue), ["a/ok1", "b/1", "a/1", "a/ok2", "a/2"]);
  });

  it("puts a change and a first retry ahead of keys that keep failing, and starves neither those nor resyncs", async () => {
    const { queue, clock } = setUp();
    for (const key of ["x", "x", "y", "y", "z", "z"]) queue.retry(key);
    await clock.advance(200);
    queue.retry("first");
    await clock.advance(100);
    queue.add("new");
    queue.add("old", "resync");
    queue.add("z", "resync");
    const order = await drain(queue);
    assert.deepEqual([order.slice(0, 2), order.indexOf("old"), order.length], [["first", "new"], 3, 6]);
  });

  it("keeps a worker from the keys that keep failing", async () => {
    const { queue, clock } = setUp({ mostRetriesAtOnce: 1 });
    for (const key of "xxyy") queue.retry(key);
    await clock.advance(200);
    const failing = await queue.next(never);
    const second = queue.next(never);
    queue.add("new");
    assert.equal(await second, "new");
    const third = queue.next(never);
    queue.done(failing);
    assert.deepEqual([failing, await third].sort(), ["x", "y"]);
  });

  it("holds back a key that is in progress until it is done", async () => {
    const { queue } = setUp();
    queue.add("a");
    await queue.next(never);
    queue.add("a");
    assert.equal(queue.depth, 0);
    queue.done("a");
    assert.deepEqual(await drain(queue), ["a"]);
  });

  it("doubles a backoff up to its limit", async () => {
    const { queue, clock } = setUp();
    const times = consume(queue, clock, (key) => queue.retry(key));
    queue.add("a");
    await clock.advance(3500);
    [100, 200, 400, 800, 1000, 1000].forEach((ms, i) => {
      const gap = times[i + 1] - times[i];
      assert.ok(gap <= ms && gap >= ms * 0.9, `gap ${i} was ${gap}`);
    });
  });

  for (const reset of ["succeed", "drop"]) {
    it(`starts a backoff afresh after ${reset}`, async () => {
      const { queue, clock } = setUp();
      for (let i = 0; i < 5; i++) queue.retry("a");
      queue[reset]("a");
      assert.equal(clock.timers, 0);
      queue.retry("a");
      await clock.advance(100);
      assert.equal(queue.depth, 1);
    });
  }

  it("lets a change cut a backoff short, but never a resync", async () => {
    const { queue, clock } = setUp();
    queue.add("a");
    await queue.next(never);
    queue.add("a", "resync");
    queue.retry("a");
    queue.done("a");
    queue.add("a", "resync");
    assert.equal(queue.depth, 0);
    queue.add("a");
    assert.deepEqual(await drain(queue), ["a"]);
    assert.equal(clock.timers, 0);
  });

  it("keeps the earliest of a key's delays, and resyncs it meanwhile", async () => {
    const { queue, clock } = setUp();
    const times = consume(queue, clock);
    for (const ms of [500, 200, 900]) queue.addAfter("a", ms);
    queue.add("a", "resync");
    await clock.advance(1000);
    assert.deepEqual(times, [0, 200]);
  });

  it("hands out a burst, and then keys at the rate limit", async () => {
    const { queue, clock } = setUp({ rateLimit: { qps: 10, burst: 3 } });
    const times = consume(queue, clock);
    for (const key of "abcdef") queue.add(key);
    await clock.advance(1000);
    assert.deepEqual(times, [0, 0, 0, 100, 200, 300]);
  });

  it("releases takers on abort and on close, and leaves no timer", async () => {
    const { queue, clock } = setUp();
    const leaving = new AbortController();
    const takers = [queue.next(leaving.signal), queue.next(never), queue.next(never)];
    leaving.abort();
    queue.add("a");
    queue.addAfter("b", 10);
    queue.close();
    queue.retry("a");
    assert.deepEqual(await Promise.all(takers), [undefined, "a", undefined]);
    assert.equal(clock.timers, 0);
  });

  it("never runs a key twice at once or loses a change, whatever the order of calls", async () => {
    const verbs = fc.constantFrom("add", "resync", "delay", "take", "take", "succeed", "fail", "tick");
    const steps = fc.array(fc.tuple(verbs, fc.constantFrom(..."abc")), { maxLength: 60, size: "max" });
    const property = fc.asyncProperty(steps, async (steps) => {
      const { queue, clock } = setUp();
      const running = new Set();
      const owed = new Set();
      for (const [verb, key] of steps) {
        if (verb === "resync") queue.add(key, "resync");
        else if (verb === "tick") await clock.advance(120);
        else if (verb === "add" || verb === "delay") {
          queue.addAfter(key, verb === "add" ? 0 : 300);
          owed.add(key);
        } else if (verb === "take") {
          if (queue.depth === 0) continue;
          const taken = await queue.next(never);
          assert.ok(!running.has(taken));
          running.add(taken);
          owed.delete(taken);
        } else if (running.delete(key)) {
          if (verb === "fail") owed.add(key);
          queue[verb === "fail" ? "retry" : "succeed"](key);
          queue.done(key);
        }
      }
      for (const key of running) queue.done(key);
      await clock.advance(1000);
      const rest = await drain(queue);
      assert.equal(new Set(rest).size, rest.length);
      assert.deepEqual([...owed].filter((key) => !rest.includes(key)), []);
      assert.equal(clock.timers, 0);
    });
    await fc.assert(property, { seed: 7, numRuns: 300 });
  });
});

describe("runResync", () => {
  it("spreads every key over each period, on one timer", async () => {
    const { queue, clock } = setUp();
    const stop = new AbortController();
    const keys = Array.from({ length: 1001 }, (_, i) => `${i}`);
    const running = runResync({ keys: () => keys, queue, periodMs: 60_000, clock, signal: stop.signal });
    for (let period = 0; period < 2; period++) {
      await clock.advance(30_000);
      const first = await drain(queue);
      assert.equal(first.length, 500);
      assert.equal(clock.timers, 1);
      await clock.advance(30_000);
      assert.deepEqual([...first, ...await drain(queue)], keys);
    }
    stop.abort();
    await running;
    assert.equal(clock.timers, 0);
  });

  it("does nothing with a period of zero", async () => {
    const { queue, clock } = setUp();
    const stop = new AbortController();
    const running = runResync({ keys: () => ["a"], queue, periodMs: 0, clock, signal: stop.signal });
    await clock.advance(60_000);
    stop.abort();
    await running;
    assert.equal(queue.depth, 0);
  });
});
