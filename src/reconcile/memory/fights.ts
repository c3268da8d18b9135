// A circuit breaker for each child, so that a fight with another controller can't flood the API server.
import { backoffMs } from "../../common/backoff.ts";
import type { Clock } from "../../common/clock.ts";
import type { Target } from "../../render/candidates.ts";
import type { Blocker } from "../../render/progress.ts";
import { describe } from "../../render/child.ts";

const MOST_REPAIRS = 10;
const WINDOW_MS = 30_000;
const PAUSES = { initialMs: 5_000, maxMs: 5 * 60_000 };

interface Fight {
  /** When the latest repairs were made. */
  repairs: number[];
  /** Set once repairs are backing off. */
  backoff?: { readonly blocker: Blocker; repairs: number };
  /** Someone has asked for the next repair not to wait. */
  isAllowed?: boolean;
}

/** One CR's fights, by child key. */
export class Fights {
  readonly #clock: Clock;
  #fights: Map<string, Fight> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get isEmpty(): boolean {
    return !this.#fights?.size;
  }

  /** Why the child is not to be repaired just now, if it isn't. `symptom` says what keeps happening to it. */
  pause(child: Target, symptom: string): Blocker | undefined {
    const fight = this.#fights?.get(child.key);
    if (!fight || (!fight.backoff && this.#recent(fight).length < MOST_REPAIRS)) return undefined;
    const message = `Repairs are backing off, because ${describe(child)} ${symptom}`;
    const backoff = fight.backoff ??= { blocker: { reason: "FieldContested", message, stalled: true }, repairs: 0 };
    const recheckMs = backoffMs(PAUSES, backoff.repairs) - this.#quietMs(fight);
    return recheckMs > 0 && !fight.isAllowed ? { ...backoff.blocker, recheckMs } : undefined;
  }

  /** Lets each child be repaired once more. The backoff goes on afterwards. */
  allowRepairs(): void {
    for (const fight of this.#fights?.values() ?? []) fight.isAllowed = true;
  }

  noteRepair(key: string): void {
    const fight = this.#fights?.get(key) ?? { repairs: [] };
    fight.repairs = [...this.#recent(fight), this.#clock.now()];
    fight.isAllowed = false;
    if (fight.backoff) fight.backoff.repairs++;
    (this.#fights ??= new Map()).set(key, fight);
  }

  /** A fight stays in the status until a repair has lasted, so that the status doesn't flap. */
  lingering(key: string): Blocker | undefined {
    const fight = this.#fights?.get(key);
    const recheckMs = fight ? WINDOW_MS - this.#quietMs(fight) : 0;
    return fight?.backoff && recheckMs > 0 ? { ...fight.backoff.blocker, recheckMs } : undefined;
  }

  /** Ends the fights over children that are no longer declared, and those whose last repair has lasted. */
  end(children: readonly { key: string }[], failures: ReadonlyMap<string, Blocker>): void {
    for (const [key, fight] of this.#fights ?? []) {
      const hasLasted = !failures.has(key) && this.#quietMs(fight) >= WINDOW_MS;
      if (hasLasted || !children.some((child) => child.key === key)) this.#fights!.delete(key);
    }
  }

  #recent({ repairs }: Fight): number[] {
    return repairs.filter((time) => time > this.#clock.now() - WINDOW_MS);
  }

  #quietMs({ repairs }: Fight): number {
    return this.#clock.now() - repairs.at(-1)!;
  }
}
