// Follows Leases that others hold, in several namespaces, and knows which of them still have a live holder.
import type { Clock } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { asObject, type Json, jsonEqual } from "../common/json.ts";
import { type Logger, silentLogger } from "../common/logger.ts";
import { Informer, type InformerOptions } from "../engine/informer.ts";
import { LEASES } from "../engine/leases.ts";
import { type Client, listObjects } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";

/** Leaves out the nodes' Leases, each of which changes every ten seconds. */
const EVERYWHERE: WatchScope = { fieldSelector: "metadata.namespace!=kube-node-lease" };
/** A Lease whose `renewTime` is old is given this long to be renewed, since one of the two clocks may be wrong. */
const CLOCK_SKEW_GRACE_MS = 3_000;
/** After a leader has gone, its standby gets this long to take over. */
const HANDOVER_MS = 5_000;
/** Keeps two runtimes that gave way to each other from coming back together. */
const JITTER_MS = 2_000;
const RETRY_MS = 2_000;

export interface LeaseSearch {
  client: Client;
  clock: Clock;
  log: Logger;
  /** Whether to look in all namespaces, if that is allowed. */
  everywhere: boolean;
  /** Where to look otherwise. */
  namespaces: readonly string[];
}

interface ForeignLeasesOptions extends LeaseSearch {
  isRelevant(lease: KubeObject): boolean;
  onChange(): void;
}

type WatchScope = Pick<InformerOptions, "namespaces" | "fieldSelector">;

interface Seen {
  spec: Json | undefined;
  /** The Lease as it last was with a holder, for as long as that holder or a successor may be at work. */
  live?: KubeObject;
  cancelTimer(): void;
}

export class ForeignLeases {
  readonly #options: ForeignLeasesOptions;
  readonly #watches = new Map<WatchScope, Informer>();
  readonly #seen = new Map<string, Seen>();
  readonly #stop = new AbortController();

  constructor(options: ForeignLeasesOptions) {
    this.#options = options;
    if (options.everywhere) this.#watch(EVERYWHERE);
    else this.#watchNamespaces();
  }

  /** Whether every place has been listed, or has refused. */
  get synced(): boolean {
    return this.#watches.values().every(({ synced, state }) => synced || state.phase === "missing");
  }

  live(): KubeObject[] {
    return [...this.#seen.values()].flatMap(({ live }) => live ?? []);
  }

  /** Asks the server, for when the watches may be behind. */
  async refresh(signal: AbortSignal): Promise<void> {
    await Promise.all([...this.#watches.keys()].map(async (scope) => {
      try {
        for await (const lease of listObjects(this.#options.client, LEASES, { ...scope, signal })) this.#note(lease);
      } catch (error) {
        if (!hasCode(error, 403)) throw error;
      }
    }));
  }

  close(): void {
    this.#stop.abort();
    for (const { cancelTimer } of this.#seen.values()) cancelTimer();
  }

  #watchNamespaces(): void {
    for (const namespace of new Set(this.#options.namespaces)) this.#watch({ namespaces: [namespace] });
  }

  #watch(scope: WatchScope): void {
    const { client, clock, log, everywhere, onChange } = this.#options;
    const refused = new AbortController();
    let hasWatched = false;
    let hasWarned = false;
    const informer = new Informer({
      client,
      clock,
      log: silentLogger,
      resource: LEASES,
      ...scope,
      trim: (lease) => ({ ...lease, metadata: { ...lease.metadata, managedFields: undefined } }),
      onChange: (before, after) => after ? this.#note(after) : this.#noteDeletion(before!),
      onState: (state) => {
        hasWatched ||= state.phase === "watching";
        // A 403 after a good watch may be temporary: an API server that restarts refuses everyone until it has read the roles.
        if (state.phase === "broken" && !hasWatched && hasCode(state.error, 403)) {
          refused.abort();
          this.#watches.delete(scope);
          if (scope === EVERYWHERE) this.#watchNamespaces();
          else if (everywhere) log.info(`Cannot watch Leases in ${scope.namespaces}, so a leader there goes unnoticed`);
        } else if (state.phase === "broken" && !informer.synced && !hasWarned) {
          hasWarned = true;
          log.warn(`Cannot tell yet whether another runtime leads, and will keep trying: ${messageOf(state.error)}`);
        }
        onChange();
      },
    });
    this.#watches.set(scope, informer);
    informer.run(AbortSignal.any([this.#stop.signal, refused.signal]));
  }

  #note(lease: KubeObject): void {
    const { clock, isRelevant, onChange } = this.#options;
    if (this.#stop.signal.aborted || !isRelevant(lease)) return;
    const before = this.#seen.get(keyOf(lease.metadata));
    if (before && jsonEqual(before.spec, lease.spec)) return;
    before?.cancelTimer();
    const { holderIdentity, leaseDurationSeconds, renewTime } = asObject(lease.spec);
    const seen: Seen = { spec: lease.spec, live: holderIdentity ? lease : before?.live, cancelTimer() {} };
    this.#seen.set(keyOf(lease.metadata), seen);
    if (!seen.live) return;
    const durationMs = holderIdentity ? Number(leaseDurationSeconds ?? 0) * 1000 : 0;
    // A renewal that we saw happen is timed on our own clock. At first sight, only the holder's `renewTime` tells its age.
    const ageMs = before ? 0 : Math.max(clock.date().getTime() - Date.parse(String(renewTime)) || 0, 0);
    const leftMs = durationMs - ageMs + HANDOVER_MS + JITTER_MS * clock.random();
    seen.cancelTimer = clock.after(Math.max(leftMs, CLOCK_SKEW_GRACE_MS), () => this.#confirmGone(seen, lease));
    onChange();
  }

  /** A deleted Lease with a live holder counts until it expires, since the holder will create it again. */
  #noteDeletion({ metadata }: KubeObject): void {
    if (!this.#seen.get(keyOf(metadata))?.live) this.#seen.delete(keyOf(metadata));
  }

  /** Asks the server before giving a holder up, since a broken watch shows no renewals either. */
  async #confirmGone(seen: Seen, lease: KubeObject): Promise<void> {
    const { client, clock, onChange } = this.#options;
    const { signal } = this.#stop;
    const key = keyOf(lease.metadata);
    const isLatest = () => this.#seen.get(key) === seen && !signal.aborted;
    let current: KubeObject | undefined;
    try {
      // A list and not a get, because an account that may watch can nearly always list.
      const { namespace, name } = lease.metadata;
      [current] = (await client.list(LEASES, { namespace, fieldSelector: `metadata.name=${name}`, signal })).items;
    } catch (error) {
      if (!hasCode(error, 403)) {
        if (isLatest()) seen.cancelTimer = clock.after(RETRY_MS, () => this.#confirmGone(seen, lease));
        return;
      }
    }
    if (current) this.#note(current);
    if (!isLatest()) return;
    seen.live = undefined;
    if (!current) this.#seen.delete(key);
    onChange();
  }
}
