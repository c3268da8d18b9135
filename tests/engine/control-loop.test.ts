import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { sleep } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { ControlLoop } from "../../src/engine/control-loop.ts";
import { afterTest } from "../support/cleanup.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

/** Runs a loop without jitter. `pass` is given its number, from 1, and the clock. */
function running(pass) {
  const clock = Object.assign(new VirtualClock(), { random: () => 0 });
  const [starts, errors, stop] = [[], [], new AbortController()];
  const log = { ...silentLogger, error: (message, { error }) => errors.push(`${message}: ${error}`) };
  const loop = new ControlLoop({
    clock,
    log,
    failure: "Cannot",
    pass: async () => await pass(starts.push(clock.now()), clock),
  });
  const done = loop.run(stop.signal);
  afterTest(() => stop.abort());
  return { clock, starts, errors, loop, stop, done };
}

describe("a control loop", () => {
  it("passes at the start, when due and when woken, and leaves no timer when stopped", async () => {
    const { clock, starts, loop, stop, done } = running((count) => count === 1 ? 50 : undefined);
    await clock.advance(1000);
    loop.wake();
    await clock.advance(1000);
    stop.abort();
    await done;
    assert.deepEqual([starts, clock.timers], [[0, 50, 1000], 0]);
  });

  it("passes once more for any number of wakes during a pass", async () => {
    const { clock, starts, loop } = running((_, clock) => sleep(clock, 10));
    loop.wake();
    loop.wake();
    await clock.advance(1000);
    assert.deepEqual(starts, [0, 10]);
  });

  it("backs off and logs once while it fails, and starts afresh after a success", async () => {
    const { clock, starts, errors } = running((count) => {
      if (count <= 3 || count === 5) throw new Error("Down");
      return count === 4 ? 1000 : undefined;
    });
    await clock.advance(60_000);
    assert.deepEqual(starts, [0, 100, 300, 700, 1700, 1800]);
    assert.deepEqual(errors, Array(2).fill("Cannot, and will keep trying: Down"));
  });

  for (const [patienceMs, endsAt] of [[1000, 20], [15, 15]]) {
    it(`is waited for until the end of a pass that starts later, or for ${patienceMs} ms`, async () => {
      const { clock, loop, stop } = running((_, clock) => sleep(clock, 10));
      const ended = loop.wakeAndWait(patienceMs, stop.signal).then(() => clock.now());
      await clock.advance(2000);
      assert.equal(await ended, endsAt);
    });
  }
});
