// For the loops that watch an object and keep it as it should be.
import { backoffMs } from "../common/backoff.ts";
import { type Clock, sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { hasCode } from "../kube/errors.ts";

const RETRY = { initialMs: 100, maxMs: 30_000, jitter: 0.5 };
const PROMPT_REPAIRS = 3;
const REPAIR_PAUSE = { initialMs: 10_000, maxMs: 15 * 60_000 };

interface ControlLoopOptions {
  clock: Clock;
  log: Logger;
  /** The start of the line that is logged when a pass throws, such as "Cannot register the webhooks". */
  failure: string;
  /** Gives the ms until the next pass, or undefined to wait for `wake`. */
  pass(signal: AbortSignal): Promise<number | undefined>;
}

/** Runs one pass at a time: at the start, when woken, when due, and with backoff after a failure. */
export class ControlLoop {
  readonly #options: ControlLoopOptions;
  #woken = new AbortController();
  /** Aborts when the next pass to start has ended. */
  #nextPass = new AbortController();

  constructor(options: ControlLoopOptions) {
    this.#options = options;
  }

  wake(): void {
    this.#woken.abort();
  }

  /** Wakes it, and waits until a pass that starts after this call has ended, well or not, or for `ms` at most. */
  wakeAndWait(ms: number, signal: AbortSignal): Promise<void> {
    this.wake();
    return sleep(this.#options.clock, ms, AbortSignal.any([signal, this.#nextPass.signal]));
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, log, failure, pass } = this.#options;
    let failures = 0;
    let logged: string | undefined;
    signal.addEventListener("abort", () => this.wake(), { once: true });
    while (!signal.aborted) {
      this.#woken = new AbortController();
      const thisPass = this.#nextPass;
      this.#nextPass = new AbortController();
      try {
        const dueIn = await pass(signal).finally(() => thisPass.abort());
        [failures, logged] = [0, undefined];
        await sleep(clock, dueIn ?? Infinity, this.#woken.signal);
      } catch (error) {
        // A conflict means that another replica was quicker.
        if (!signal.aborted && !hasCode(error, 409) && logged !== messageOf(error)) {
          log.error(`${failure}, and will keep trying`, { error: logged = messageOf(error) });
        }
        await sleep(clock, backoffMs(RETRY, failures++, clock.random()), signal);
      }
    }
  }
}

/** Spaces out the repairs of something that another writer keeps undoing. */
export class RepairBackoff {
  readonly #clock: Clock;
  #count = 0;
  #lastAt = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** How long the next repair must wait. */
  get waitMs(): number {
    if (this.#count < PROMPT_REPAIRS) return 0;
    const pause = backoffMs(REPAIR_PAUSE, this.#count - PROMPT_REPAIRS);
    return Math.max(this.#lastAt + pause - this.#clock.now(), 0);
  }

  countRepair(): void {
    const now = this.#clock.now();
    this.#count = now - this.#lastAt > 2 * REPAIR_PAUSE.maxMs ? 1 : this.#count + 1;
    this.#lastAt = now;
  }
}
