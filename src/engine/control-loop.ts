// What the loops that keep an object right have in common.
import { type Clock, sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { hasCode } from "../kube/errors.ts";

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 30_000;
const PROMPT_REPAIRS = 3;
const FIRST_STANDOFF_MS = 10_000;
const LONGEST_STANDOFF_MS = 15 * 60_000;

interface ControlLoopOptions {
  clock: Clock;
  log: Logger;
  /** As in "Cannot do this". */
  failure: string;
  /** Gives the time until it is due again, unless it is due only when woken. */
  pass(signal: AbortSignal): Promise<number | undefined>;
}

/** Runs one pass at a time: at the start, when woken, when due, and with backoff after a failure. */
export class ControlLoop {
  readonly #options: ControlLoopOptions;
  #woken = new AbortController();

  constructor(options: ControlLoopOptions) {
    this.#options = options;
  }

  wake(): void {
    this.#woken.abort();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, log, failure, pass } = this.#options;
    let failures = 0;
    let logged: string | undefined;
    signal.addEventListener("abort", () => this.wake(), { once: true });
    while (!signal.aborted) {
      this.#woken = new AbortController();
      try {
        const dueIn = await pass(signal);
        [failures, logged] = [0, undefined];
        await sleep(clock, dueIn ?? Infinity, this.#woken.signal);
      } catch (error) {
        // A conflict means that another replica was quicker.
        if (!signal.aborted && !hasCode(error, 409) && logged !== messageOf(error)) {
          log.error(`${failure}, and will keep trying`, { error: logged = messageOf(error) });
        }
        const ceiling = Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS);
        await sleep(clock, ceiling * (1 + clock.random()) / 2, signal);
      }
    }
  }
}

/** Spaces out the repairs of something that another writer keeps undoing. */
export class Standoff {
  readonly #clock: Clock;
  #repairs = 0;
  #lastAt = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** How long the next repair must wait. */
  get waitMs(): number {
    if (this.#repairs < PROMPT_REPAIRS) return 0;
    const pause = Math.min(FIRST_STANDOFF_MS * 2 ** (this.#repairs - PROMPT_REPAIRS), LONGEST_STANDOFF_MS);
    return Math.max(this.#lastAt + pause - this.#clock.now(), 0);
  }

  countRepair(): void {
    const now = this.#clock.now();
    this.#repairs = now - this.#lastAt > 2 * LONGEST_STANDOFF_MS ? 1 : this.#repairs + 1;
    this.#lastAt = now;
  }
}
