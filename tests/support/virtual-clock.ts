import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../src/common/clock.ts";

const EPOCH_MS = Date.UTC(2030, 0, 1);

interface Timer {
  due: number;
  callback(): void;
}

/** A clock that moves only when told to, and whose jitter depends only on its seed. */
export class VirtualClock implements Clock {
  readonly #timers = new Set<Timer>();
  readonly #epochMs: number;
  #now = 0;
  #seed: number;

  constructor(seed = 1, epochMs = EPOCH_MS) {
    this.#epochMs = epochMs;
    this.#seed = seed;
  }

  /** How many timers are set. */
  get timers(): number {
    return this.#timers.size;
  }

  now(): number {
    return this.#now;
  }

  date(): Date {
    return new Date(this.#epochMs + this.#now);
  }

  after(ms: number, callback: () => void): () => void {
    const timer = { due: this.#now + Math.max(ms, 0), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  random(): number {
    this.#seed = (this.#seed + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#seed ^ (this.#seed >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  /** Fires the timers due within `ms` in order, and waits for `settle` before and after each. */
  async advance(ms: number, settle: () => Promise<void> = settlePromises): Promise<void> {
    const end = this.#now + ms;
    await settle();
    for (let timer = this.#earliest(); timer && timer.due <= end; timer = this.#earliest()) {
      this.#timers.delete(timer);
      this.#now = timer.due;
      timer.callback();
      await settle();
    }
    this.#now = end;
  }

  #earliest(): Timer | undefined {
    let earliest: Timer | undefined;
    for (const timer of this.#timers) if (!earliest || timer.due < earliest.due) earliest = timer;
    return earliest;
  }
}

/** Two turns, so that an immediate set during the first also runs before the time moves. */
async function settlePromises(): Promise<void> {
  await setImmediate();
  await setImmediate();
}
