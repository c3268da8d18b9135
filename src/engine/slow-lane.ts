// Expensive renders can't be interrupted, so they run one at a time, with pauses for other work.
import type { Clock } from "../common/clock.ts";
import { FairQueue } from "./fair-queue.ts";

/** The pause after a turn, as a multiple of the time for which it held the event loop. */
const PAUSE_WHILE_BUSY = 3;
const PAUSE_WHILE_QUIET = 1;
/** Time spent on work that failed counts this many times towards the pause. */
const WASTE_WEIGHT = 6;
/** The process counts as busy for this long after ordinary work. */
const BUSY_MS = 5_000;
/** Caps the pause, since a process that was suspended during a turn seems to have worked all that time. */
const LONGEST_PAUSE_MS = 10_000;
/** A turn that takes longer is waiting for a worker, a hook or the API server, so other entries needn't wait for it. */
const LONGEST_TURN_MS = 1_000;

/** Gives out turns to all entries' slow queues, one at a time and in rotation. */
export class SlowLane {
  static readonly #lanes = new WeakMap<Clock, SlowLane>();
  readonly #clock: Clock;
  /** The queues that have a waiting key and no turn under way. */
  readonly #waiting = new Set<SlowQueue>();
  #latest: { queue: SlowQueue; since: number } | undefined;
  #spent = { ms: 0, until: -Infinity };
  #busyUntil = -Infinity;
  #cancelTimer: (() => void) | undefined;

  /** Whatever runs on one clock runs on one event loop, and so shares a lane. */
  static of(clock: Clock): SlowLane {
    const lane = SlowLane.#lanes.get(clock) ?? new SlowLane(clock);
    SlowLane.#lanes.set(clock, lane);
    return lane;
  }

  private constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** A turn has just held the event loop for this long. */
  spend(ms: number): void {
    this.#spent = { ms: this.#spent.ms + ms, until: this.#clock.now() };
  }

  /** Reports that `ms` of the time already spent was on work that failed. */
  waste(ms: number): void {
    this.spend(ms * (WASTE_WEIGHT - 1));
  }

  noteOrdinaryWork(): void {
    this.#busyUntil = this.#clock.now() + BUSY_MS;
  }

  /** To be called whenever a queue's keys or its turn have changed. */
  review(queue: SlowQueue): void {
    if (queue.wantsTurn) this.#waiting.add(queue);
    else this.#waiting.delete(queue);
    if (this.#latest?.queue === queue && !queue.isInTurn) this.#latest = undefined;
    this.#dispatch();
  }

  #dispatch(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    const [queue] = this.#waiting;
    if (!queue) return;
    const now = this.#clock.now();
    const pauseMs = this.#spent.ms * (now < this.#busyUntil ? PAUSE_WHILE_BUSY : PAUSE_WHILE_QUIET);
    const dueAt = Math.max(
      this.#spent.until + Math.min(pauseMs, LONGEST_PAUSE_MS),
      (this.#latest?.since ?? -Infinity) + LONGEST_TURN_MS,
    );
    if (dueAt > now) {
      this.#cancelTimer = this.#clock.after(Math.ceil(dueAt - now), () => this.#dispatch());
      return;
    }
    this.#spent = { ms: 0, until: now };
    this.#latest = { queue, since: now };
    queue.grant();
  }
}

/** One entry's keys that wait for the lane. They hold no worker meanwhile, and only one of them has a turn at once. */
export class SlowQueue {
  readonly lane: SlowLane;
  readonly #keys = new FairQueue();
  readonly #wake: (key: string) => void;
  #turn: { key: string; hasStarted: boolean } | undefined;

  /** `wake` must see to it that a worker takes the key. */
  constructor(lane: SlowLane, wake: (key: string) => void) {
    this.lane = lane;
    this.#wake = wake;
  }

  get depth(): number {
    return this.#keys.size;
  }

  get isInTurn(): boolean {
    return !!this.#turn;
  }

  get wantsTurn(): boolean {
    return !this.#turn && this.depth > 0;
  }

  /** Whether the work on `key` that is under way may be expensive. */
  hasTurn(key: string): boolean {
    return this.#turn?.key === key && this.#turn.hasStarted;
  }

  /** `hasSucceeded` is whether the key's last turn succeeded. Such keys get every other turn of their namespace. */
  add(key: string, hasSucceeded = false): void {
    if (this.#turn?.key === key && !this.#turn.hasStarted) return;
    this.#keys.add(key, hasSucceeded);
    this.lane.review(this);
  }

  delete(key: string): void {
    if (!this.#keys.has(key)) return;
    this.#keys.delete(key);
    this.lane.review(this);
  }

  /** For the lane to call. */
  grant(): void {
    const key = this.#keys.shift()!;
    this.#turn = { key, hasStarted: false };
    this.lane.review(this);
    this.#wake(key);
  }

  /** To be called as a worker takes any key. Work that was under way when the turn came doesn't use it up. */
  start(key: string): void {
    if (this.#turn?.key === key) this.#turn.hasStarted = true;
  }

  finish(key: string): void {
    if (!this.hasTurn(key)) return;
    this.#turn = undefined;
    this.lane.review(this);
  }

  clear(): void {
    this.#keys.clear();
    this.#turn = undefined;
    this.lane.review(this);
  }
}
