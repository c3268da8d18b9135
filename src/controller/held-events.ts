import type { Clock } from "../common/clock.ts";
import type { EventRecorder, RecordedEvent } from "../engine/event-recorder.ts";
import type { KubeObject } from "../kube/objects.ts";

const LONGEST_HOLD_MS = 30_000;
/** Well under what the recorder can queue. */
const MOST_HELD = 4000;

interface HeldEventsOptions {
  recorder: Pick<EventRecorder, "record">;
  clock: Clock;
  hasBacklog(): boolean;
}

/** Delays a controller's Normal Events while it has a backlog, so that they don't compete with the writes of children. */
export class HeldEvents {
  readonly #options: HeldEventsOptions;
  readonly #held: Parameters<EventRecorder["record"]>[] = [];
  #cancelTimer: (() => void) | undefined;

  constructor(options: HeldEventsOptions) {
    this.#options = options;
  }

  record({ apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject, event: RecordedEvent): void {
    const { recorder, clock, hasBacklog } = this.#options;
    const regarding = { apiVersion, kind, metadata: { name, namespace, uid } };
    const mayWait = event.type !== "Warning" && (this.#held.length > 0 || hasBacklog());
    if (!mayWait) return recorder.record(regarding, event);
    this.#cancelTimer ??= clock.after(LONGEST_HOLD_MS, () => this.release());
    if (this.#held.push([regarding, { ...event, date: clock.date() }]) >= MOST_HELD) this.release();
  }

  /** To be called after each reconcile. */
  review(): void {
    if (!this.#options.hasBacklog()) this.release();
  }

  release(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    for (const held of this.#held.splice(0)) this.#options.recorder.record(...held);
  }
}
