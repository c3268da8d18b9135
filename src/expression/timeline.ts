/** When each condition with `for` began to hold, by its key. */
export type HeldSince = Readonly<Record<string, number>>;

/** The time as one reconcile sees it, and when any answer that was worked out from it next changes. */
export class Timeline {
  /** In milliseconds since 1970. */
  readonly now: number;
  readonly #recorded: () => HeldSince | undefined;
  #next: number | undefined;
  /** The start of a condition that is first seen to hold. */
  #newSince: number;
  /** Undefined stands for a condition that was found not to hold. */
  #judged: Map<string, number | undefined> | undefined;

  constructor(now: number, recorded: () => HeldSince | undefined = () => undefined) {
    this.now = this.#newSince = now;
    this.#recorded = recorded;
  }

  get next(): number | undefined {
    return this.#next;
  }

  /** Asks for another look at that time, if it is still to come. */
  wakeAt(instant: number): void {
    if (instant > this.now) this.#next = Math.min(instant, this.#next ?? Infinity);
  }

  /** Whether that time has come. If not, it asks for another look then. */
  hasReached(instant: number): boolean {
    this.wakeAt(instant);
    return instant <= this.now;
  }

  /** The same moment, on which a `for` that has no recorded start counts as over. Nothing on it shows on this one. */
  withoutNewWaits(): Timeline {
    const ahead = new Timeline(this.now, this.#recorded);
    ahead.#newSince = -Infinity;
    return ahead;
  }

  /** As `hasHeld`, for a value that may yet be corrected. It notes nothing. */
  wouldHaveHeld(key: string, ms: number): boolean {
    return this.#startOf(key) + ms <= this.now;
  }

  #startOf(key: string): number {
    return (this.#judged?.has(key) ? this.#judged.get(key) : this.#recorded()?.[key]) ?? this.#newSince;
  }

  /** Notes whether a condition holds now, and says whether it has for `ms`. */
  hasHeld(key: string, holds: boolean, ms: number): boolean {
    const since = holds ? this.#startOf(key) : undefined;
    (this.#judged ??= new Map()).set(key, since);
    return since !== undefined && this.hasReached(since + ms);
  }

  /** What to record. After a whole reconcile, a condition that wasn't judged is no longer of interest. */
  heldSince(isWhole: boolean): HeldSince | undefined {
    const all = [...new Map([...Object.entries(isWhole ? {} : this.#recorded() ?? {}), ...this.#judged ?? []])];
    const held = all.flatMap(([key, since]) => since === undefined ? [] : [[key, since] as const]);
    return held.length > 0 ? Object.fromEntries(held) : undefined;
  }
}
