import type { Clock } from "../common/clock.ts";
import { Ring } from "../common/ring.ts";
import type { RecordedEvent } from "../engine/event-recorder.ts";
import { MessageLimit } from "../engine/message-limit.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Blocker } from "../render/progress.ts";
import { Activity } from "./activity.ts";
import type { Measured } from "./cr-metrics.ts";
import type { HistoryItem, OperatorDetails } from "./details.ts";

const MOST_ERRORS = 20;
const MOST_HISTORY = 500;
const MOST_HISTORY_SHOWN = 50;
const LONGEST_MESSAGE = 1000;

/** What one controller has done, for the routes: totals, and the latest errors and Events in fixed-size buffers. */
export class Journal {
  total = 0;
  failures = 0;
  failuresInARow = 0;
  active = 0;
  lastError: string | null = null;
  readonly activity: Activity;
  /** By key: why the last reconcile failed, while it is being retried, and the limit on logging such failures. */
  readonly retrying = new Map<string, { message: string; limit: MessageLimit }>();
  /** By key: what a status would say, for objects that get none. Null means ready. */
  readonly unwritten = new Map<string, Blocker | null>();
  /** By key: the series of the entry's own metrics. */
  readonly measured = new Map<string, Measured>();
  readonly #clock: Clock;
  readonly #errors = new Ring<OperatorDetails["recentErrors"][number]>(MOST_ERRORS);
  readonly #history = new Ring<HistoryItem & { uid: string | undefined }>(MOST_HISTORY);

  constructor(clock: Clock) {
    this.#clock = clock;
    this.activity = new Activity(clock);
  }

  /** `error` is the message of a failure that will be retried. Returns whether it is worth a line in the log. */
  count(key: string, error: string | undefined, durationMs: number, generation?: number): boolean {
    this.total++;
    this.activity.count(durationMs, error !== undefined);
    if (error === undefined) {
      this.failuresInARow = 0;
      this.retrying.delete(key);
      return false;
    }
    const message = error.slice(0, LONGEST_MESSAGE);
    this.failures++;
    this.failuresInARow++;
    this.lastError = `${key}: ${error}`;
    // One CR's retries mustn't push out the errors of all the others.
    const limit = this.retrying.get(key)?.limit ?? new MessageLimit(this.#clock);
    this.retrying.set(key, { message, limit });
    const { isNew } = limit.offer(`${generation}`, message);
    if (isNew) this.#errors.push({ at: this.#now(), object: key, message });
    return isNew;
  }

  note({ metadata: { uid } }: KubeObject, { type, reason, note, once }: RecordedEvent): void {
    const message = note.slice(0, LONGEST_MESSAGE);
    if (once && this.#history.some((known) => known.uid === uid && known.message === message)) return;
    this.#history.push({ uid, at: this.#now(), type, reason, message });
  }

  forget(key: string): void {
    this.retrying.delete(key);
    this.unwritten.delete(key);
    this.measured.delete(key);
  }

  /** For when the workers stop: another replica may take over, and this would go out of date. */
  forgetObjects(): void {
    this.retrying.clear();
    this.unwritten.clear();
    this.measured.clear();
    this.failuresInARow = 0;
  }

  recentErrors(): OperatorDetails["recentErrors"] {
    return this.#errors.newestFirst();
  }

  historyOf({ metadata }: KubeObject): HistoryItem[] {
    return this.#history.newestFirst().filter(({ uid }) => uid === metadata.uid).slice(0, MOST_HISTORY_SHOWN)
      .map(({ uid: _, ...item }) => item);
  }

  #now(): string {
    return this.#clock.date().toISOString();
  }
}
