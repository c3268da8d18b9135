import type { Clock } from "../common/clock.ts";
import { TokenBucket } from "./token-bucket.ts";

/** The first change of wording is reported at once, and later ones at most once a minute. */
const REWORDINGS = { burst: 1, qps: 1 / 60 };

/** Limits how often the text of one lasting failure changes, since it may hold a request id or a time. */
export class MessageLimit {
  readonly #clock: Clock;
  #told: { topic: string; message: string; rewordings: TokenBucket } | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /**
   * Gives the message to tell: this one, or the last one and how long this one has to wait. A new `topic` is another
   * failure, and never waits.
   */
  offer(topic: string, message: string): { message: string; isNew: boolean; waitMs?: number } {
    const told = this.#told;
    if (told?.topic !== topic) {
      this.#told = { topic, message, rewordings: new TokenBucket(this.#clock, REWORDINGS) };
      return { message, isNew: true };
    }
    if (told.message === message) return { message, isNew: false };
    const waitMs = told.rewordings.take();
    if (waitMs > 0) return { message: told.message, isNew: false, waitMs: Math.ceil(waitMs) };
    told.message = message;
    return { message, isNew: true };
  }
}
