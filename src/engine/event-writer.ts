import { shortHash } from "../common/hash.ts";
import { RecentMap } from "../common/recent-map.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import type { ClusterServices } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";
import { microTime } from "../kube/objects.ts";
import { TokenBucket } from "./token-bucket.ts";

/** What was recorded for one Event while it waited to be sent. */
export interface Occurrence {
  /** The same for every repeat, in any process. */
  readonly id: string;
  readonly regarding: { apiVersion: string; kind: string; name: string; namespace?: string; uid?: string };
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly action: string;
  readonly once: boolean;
  readonly date: Date;
  /** How often each note was recorded. */
  readonly notes: Map<string, number>;
}

export interface EventOptions extends ClusterServices {
  controller: string;
  instance: string;
}

interface Series {
  name: string;
  count: number;
  lastSeenAt: number;
}

const EVENTS = builtinResource("Event", "events.k8s.io");

export const NOTE_BYTES = 1024;
const FIELD_BYTES = 128;
const SPAM_LIMIT = { burst: 25, qps: 1 / 300 };
const SERIES_IDLE_MS = 30 * 60_000;
const REMEMBERED = 2048;

/** Turns occurrences into Events: a new one, or a higher count on the one that it repeats. */
export class EventWriter {
  readonly #options: EventOptions;
  readonly #series = new RecentMap<Series>(REMEMBERED);
  readonly #allowances = new RecentMap<TokenBucket>(REMEMBERED);

  constructor(options: EventOptions) {
    this.#options = options;
  }

  /** Gives false if the object's spam limit held it back. Safe to call again after a failure. */
  async write(event: Occurrence, signal: AbortSignal): Promise<boolean> {
    const { client, clock } = this.#options;
    const namespace = namespaceOf(event);
    const note = cut([...event.notes.keys()].join("; "), NOTE_BYTES);
    if (event.once) {
      if (!this.#allows(event, "create")) return false;
      const name = nameOf(event, event.id);
      if (!await client.get(EVENTS, { namespace, name }, { signal })) await this.#create(event, name, note, 1, signal);
      return true;
    }

    const key = shortHash(`${event.id}\n${note}`);
    const earlier = this.#series.get(key);
    const repeats = earlier && clock.now() - earlier.lastSeenAt < SERIES_IDLE_MS ? earlier : undefined;
    const name = repeats?.name ??
      nameOf(event, shortHash(`${key}\n${this.#options.instance}\n${event.date.getTime()}`));
    const count = (repeats?.count ?? 0) + Math.min(...event.notes.values());
    const allowed = this.#allows(event, repeats ? "repeat" : "create");
    if (allowed) {
      // An Event that has expired is created again.
      const extended = repeats &&
        await client.patch(EVENTS, { namespace, name }, { series: this.#seriesOf(count) }, { signal }).catch(
          ignoring(404),
        );
      if (!extended) await this.#create(event, name, note, count, signal);
    }
    if (allowed || repeats) this.#series.set(key, { name, count, lastSeenAt: clock.now() });
    return allowed;
  }

  /** Repeats and each type have their own allowance, so that neither can crowd out a new warning. */
  #allows({ regarding, type }: Occurrence, verb: "create" | "repeat"): boolean {
    const key = `${regarding.uid ?? `${regarding.kind}/${regarding.namespace}/${regarding.name}`} ${type} ${verb}`;
    const bucket = this.#allowances.get(key) ??
      this.#allowances.set(key, new TokenBucket(this.#options.clock, SPAM_LIMIT));
    return bucket.take() === 0;
  }

  async #create(event: Occurrence, name: string, note: string, count: number, signal: AbortSignal): Promise<void> {
    const { client, controller, instance } = this.#options;
    // A conflict means that an earlier try, or another replica, got there first.
    await client.create(EVENTS, {
      apiVersion: "events.k8s.io/v1",
      kind: "Event",
      metadata: { name, namespace: namespaceOf(event) },
      eventTime: microTime(event.date),
      reportingController: controller,
      reportingInstance: cut(instance, FIELD_BYTES),
      regarding: event.regarding,
      type: event.type,
      reason: cut(event.reason, FIELD_BYTES),
      action: cut(event.action, FIELD_BYTES),
      note,
      series: count > 1 ? this.#seriesOf(count) : undefined,
    }, { signal }).catch(ignoring(409));
  }

  #seriesOf(count: number): { count: number; lastObservedTime: string } {
    return { count, lastObservedTime: microTime(this.#options.clock.date()) };
  }
}

function namespaceOf({ regarding }: Occurrence): string {
  return regarding.namespace || "default";
}

/** An Event's name must be a DNS subdomain, which not every object's name is. */
function nameOf({ regarding }: Occurrence, suffix: string): string {
  const prefix = regarding.name.slice(0, 200).toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "");
  return `${prefix || "event"}.${suffix}`;
}

/** At most `bytes` of UTF-8, in whole characters. */
function cut(text: string, bytes: number): string {
  const encoder = new TextEncoder();
  if (encoder.encodeInto(text, new Uint8Array(bytes)).read === text.length) return text;
  return `${text.slice(0, encoder.encodeInto(text, new Uint8Array(bytes - 3)).read)}...`;
}
