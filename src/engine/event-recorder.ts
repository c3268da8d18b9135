import { sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { shortHash } from "../common/hash.ts";
import { RecentMap } from "../common/recent-map.ts";
import { ApiError, hasCode } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { EventBacklog, type Waiting } from "./event-backlog.ts";
import { type EventOptions, EventWriter, NOTE_BYTES, type Occurrence } from "./event-writer.ts";

export interface RecordedEvent {
  type: "Normal" | "Warning";
  reason: string;
  action: string;
  note: string;
  /** Send it once per object and note, across resyncs and, for as long as the server keeps the Event, restarts. */
  once?: boolean;
  /** When it happened, if that isn't now. */
  date?: Date;
}

const BATCH_MS = 500;
const SENDERS = 2;
const MOST_WAITING_PER_TYPE = 10_000;
const MOST_NOTES = 64;
const REMEMBERED_ONCE = 50_000;
const RETRY_DELAYS_MS = [1000, 4000, 10_000];
const CLOSE_DEADLINE_MS = 2000;
/** A problem is logged again only after it has stayed away this long. */
const SAME_PROBLEM_MS = 10 * 60_000;

/** Sends Kubernetes Events in the background. It never throws, and drops Events rather than grow without bound. */
export class EventRecorder {
  readonly #options: EventOptions;
  readonly #writer: EventWriter;
  readonly #waiting = { Warning: new EventBacklog(), Normal: new EventBacklog() };
  readonly #sending = new Set<string>();
  readonly #senders = new Set<Promise<void>>();
  readonly #recordedOnce = new RecentMap<true>(REMEMBERED_ONCE);
  readonly #problemsSeenAt = new Map<string, number>();
  readonly #closing = new AbortController();
  readonly #deadline = new AbortController();

  constructor(options: EventOptions) {
    this.#options = options;
    this.#writer = new EventWriter(options);
  }

  record(object: KubeObject, recorded: RecordedEvent): void {
    if (this.#closing.signal.aborted) return;
    const { clock } = this.#options;
    const { type, reason, action, note, once = false, date = clock.date() } = recorded;
    const { apiVersion, kind, metadata: { name, namespace, uid } } = object;
    // Normal notes are left out of the id, so that those of one batch merge.
    const detail = once ? [note] : [type, reason, type === "Warning" ? note : ""];
    const id = shortHash(JSON.stringify([uid ?? [kind, namespace, name], ...detail]));
    if (once && this.#recordedOnce.get(id)) return;

    const lane = this.#waiting[type];
    const regarding = { apiVersion, kind, name, namespace, uid };
    let event = lane.get(regarding, id);
    if (!event) {
      if (lane.size >= MOST_WAITING_PER_TYPE) {
        this.#warn("backlog", "Dropping Events: they come faster than the API server takes them");
        const dropped = lane.makeRoomFor(regarding);
        if (!dropped) return;
        this.#recordedOnce.delete(dropped.id);
      }
      event = { id, regarding, type, reason, action, once, date, notes: new Map(), dueAt: clock.now() + BATCH_MS };
      lane.add(event);
    }
    // One character more than fits, so that the writer can tell that it was cut.
    const kept = note.slice(0, NOTE_BYTES + 1);
    const count = event.notes.get(kept) ?? 0;
    if (count > 0 || event.notes.size < MOST_NOTES) event.notes.set(kept, count + 1);
    if (once) this.#recordedOnce.set(id, true);
    this.#addSender();
  }

  /** Sends what is waiting, and gives up on the rest after a short deadline. */
  async close(): Promise<void> {
    this.#closing.abort();
    const cancel = this.#options.clock.after(CLOSE_DEADLINE_MS, () => this.#deadline.abort());
    while (this.#senders.size > 0) await Promise.all(this.#senders);
    cancel();
    const unsent = this.#waiting.Warning.size + this.#waiting.Normal.size;
    if (unsent > 0) this.#warn("unsent", `Stopped with ${unsent} Events unsent`);
    for (const lane of Object.values(this.#waiting)) lane.clear();
  }

  #addSender(): void {
    if (this.#senders.size >= SENDERS || this.#deadline.signal.aborted || !this.#nextEvent()) return;
    const sender = this.#drain().then(() => {
      this.#senders.delete(sender);
      this.#addSender();
    });
    this.#senders.add(sender);
  }

  async #drain(): Promise<void> {
    const { clock } = this.#options;
    for (let event = this.#nextEvent(); event && !this.#deadline.signal.aborted; event = this.#nextEvent()) {
      const wait = event.dueAt - clock.now();
      if (wait > 0 && !this.#closing.signal.aborted) {
        await sleep(clock, Math.ceil(wait), this.#closing.signal);
        continue;
      }
      this.#waiting[event.type].delete(event);
      this.#sending.add(event.id);
      await this.#send(event);
      this.#sending.delete(event.id);
    }
  }

  /** A warning that is due, or else the earlier Event. A repeat waits until the Event that it updates is written. */
  #nextEvent(): Waiting | undefined {
    const now = this.#options.clock.now();
    const [warning, normal] = [this.#waiting.Warning, this.#waiting.Normal]
      .map((lane) => lane.next(now, (event) => !this.#sending.has(event.id)));
    if (!warning || !normal) return warning ?? normal;
    return warning.dueAt <= Math.max(normal.dueAt, now) || this.#closing.signal.aborted ? warning : normal;
  }

  async #send(event: Occurrence): Promise<void> {
    for (const delay of [...RETRY_DELAYS_MS, undefined]) {
      try {
        if (await this.#writer.write(event, this.#deadline.signal)) return;
        break;
      } catch (error) {
        if (isNamespaceGoing(error)) return;
        const problem = error instanceof ApiError ? `${error.code}` : "connection";
        this.#warn(problem, `Cannot record Events: ${messageOf(error)}`);
        // A `once` Event stays marked as sent, or it would be refused again at every resync.
        if (error instanceof ApiError && (error.permanent || error.code === 403)) return;
        if (delay === undefined || this.#closing.signal.aborted) break;
        await sleep(this.#options.clock, delay, this.#closing.signal);
      }
    }
    this.#recordedOnce.delete(event.id);
  }

  #warn(problem: string, message: string): void {
    const now = this.#options.clock.now();
    if (now - (this.#problemsSeenAt.get(problem) ?? -Infinity) > SAME_PROBLEM_MS) this.#options.log.warn(message);
    this.#problemsSeenAt.set(problem, now);
  }
}

function isNamespaceGoing(error: unknown): boolean {
  if (!hasCode(error, 403, 404)) return false;
  return error.code === 404 || error.causes.some((cause) => cause.reason === "NamespaceTerminating");
}
