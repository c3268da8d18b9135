import type { RecordedEvent } from "../engine/event-recorder.ts";
import { keyOf } from "../kube/objects.ts";
import type { Blocker } from "../render/progress.ts";
import type { Context } from "./context.ts";
import type { Parent } from "./decide/facts.ts";

/** Tells of one CR in the log, in Events and on the routes. Every text goes through the CR's mask. */
export class Reporter {
  /** Their reasons. An Event that couldn't be written is tried again only when it is next recorded. */
  readonly warnings: string[] = [];
  /** What the status was last given to say. */
  blocker: Blocker | undefined;
  readonly #context: Context;
  readonly #parent: Parent;

  constructor(context: Context, parent: Parent) {
    this.#context = context;
    this.#parent = parent;
  }

  /** Logs a change that was made, and records it as an Event. */
  changed(reason: string, note: string): void {
    this.#tell({ type: "Normal", reason, note });
  }

  /** Records something that lasts, once. */
  note(reason: string, note: string): void {
    this.#tell({ type: "Normal", reason, note, once: true });
  }

  warn(reason: string, note: string, { once = false } = {}): void {
    this.warnings.push(reason);
    this.#tell({ type: "Warning", reason, note, once });
  }

  /** Gives the routes what the CR's status can't say: a blocker, null for ready, or undefined for nothing. */
  showUnwritten(blocker: Blocker | null | undefined): void {
    this.#context.onUnwrittenStatus(keyOf(this.#parent.cr.metadata), blocker && this.masked(blocker));
  }

  masked(blocker: Blocker): Blocker {
    return { ...blocker, message: this.#parent.mask.text(blocker.message) };
  }

  #tell(event: Omit<RecordedEvent, "action">): void {
    const { log, events } = this.#context;
    const { cr, mask } = this.#parent;
    const [note, object] = [mask.text(event.note), keyOf(cr.metadata)];
    if (!event.once && event.type === "Normal") log.info(note, { object });
    else if (!event.once) log.warn(note, { object, reason: event.reason });
    events.record(cr, { ...event, action: "Reconcile", note });
  }
}
