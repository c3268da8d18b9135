import type { Occurrence } from "./event-writer.ts";

export type Waiting = Occurrence & { readonly dueAt: number };

/** Events that wait to be sent. Those about one kind in one namespace form a group, and groups take turns. */
export class EventBacklog {
  /** In the order of their next turns. */
  readonly #groups = new Map<string, Map<string, Waiting>>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  get(regarding: Occurrence["regarding"], id: string): Waiting | undefined {
    return this.#groups.get(groupOf(regarding))?.get(id);
  }

  add(event: Waiting): void {
    const group = groupOf(event.regarding);
    this.#groups.set(group, (this.#groups.get(group) ?? new Map()).set(event.id, event));
    this.#size++;
  }

  /** The next group's first Event that is due, or else the Event that will be due soonest. */
  next(now: number, mayGo: (event: Waiting) => boolean): Waiting | undefined {
    let soonest: Waiting | undefined;
    for (const events of this.#groups.values()) {
      const first = events.values().find(mayGo);
      if (first && first.dueAt <= now) return first;
      if (first && (!soonest || first.dueAt < soonest.dueAt)) soonest = first;
    }
    return soonest;
  }

  /** Its group goes to the back. */
  delete({ regarding, id }: Waiting): void {
    const group = groupOf(regarding);
    const events = this.#groups.get(group);
    if (!events?.delete(id)) return;
    this.#size--;
    this.#groups.delete(group);
    if (events.size > 0) this.#groups.set(group, events);
  }

  /** Drops and gives the oldest Event of the largest group, unless that is the group of `regarding`. */
  makeRoomFor(regarding: Occurrence["regarding"]): Waiting | undefined {
    const own = this.#groups.get(groupOf(regarding))?.size ?? 0;
    const largest = this.#groups.values().reduce((a, b) => b.size > a.size ? b : a);
    if (own >= largest.size) return undefined;
    const [dropped] = largest.values();
    this.delete(dropped!);
    return dropped;
  }

  clear(): void {
    this.#groups.clear();
    this.#size = 0;
  }
}

function groupOf({ kind, namespace = "" }: Occurrence["regarding"]): string {
  return `${kind}/${namespace}`;
}
