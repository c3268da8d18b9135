// A replica that starts with an earlier revision is either an old one that has restarted in the middle of an update, or
// the way back from that update. Only the others can tell which, so it asks whether any still has the newest.
import type { RolloutState } from "../metadata/rollout.ts";

/** As long as a Lease lasts by default, after which a silent replica counts as gone. */
export const ANSWER_WITHIN_MS = 15_000;
const ASK_EVERY_MS = 5_000;

export class RollCall {
  #askedAt = -Infinity;

  /** Whether the state is to hold the question, and the ms until the next look. Undefined once nobody has answered. */
  next({ rollCall }: RolloutState, now: number): { asks: boolean; dueMs: number } | undefined {
    const isOpen = !!rollCall && this.#askedAt > -Infinity;
    const dueMs = this.#askedAt + (isOpen ? ANSWER_WITHIN_MS : ASK_EVERY_MS) - now;
    if (dueMs > 0) return { asks: isOpen, dueMs };
    if (isOpen) return undefined;
    this.#askedAt = now;
    return { asks: true, dueMs: ANSWER_WITHIN_MS };
  }
}
