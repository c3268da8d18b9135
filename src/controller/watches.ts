import { isFailing, ObjectCache } from "../cache/object-cache.ts";
import { trimOwnership } from "../cache/trim.ts";
import { backoffMs } from "../common/backoff.ts";
import { sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { getKey } from "../common/json.ts";
import { Informer } from "../engine/informer.ts";
import { runResync } from "../engine/resync.ts";
import { SlowLane, SlowQueue } from "../engine/slow-lane.ts";
import { WorkQueue } from "../engine/work-queue.ts";
import type { Entry } from "../katalog/katalog.ts";
import { listObjects } from "../kube/client.ts";
import { keyOf, type KubeObject, nameOfKey } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { hasCondition } from "../metadata/conditions.ts";
import { groupKindOf } from "../metadata/marks.ts";
import type { LiveRevision } from "../reconcile/context.ts";
import type { Reconciler } from "../reconcile/reconciler.ts";
import type { Services } from "./services.ts";

const SETUP_RETRY_MS = 2_000;
const SEARCH_BACKOFF = { initialMs: 2_000, maxMs: 5 * 60_000 };

interface WatchesOptions {
  /** The Katalog's revision, which says what is watched. */
  own: LiveRevision;
  services: Services;
  kind(): KindInfo;
  reconciler(): Reconciler;
  /** While false nothing is queued. `fillQueue` catches up when the workers start. */
  isWorking(): boolean;
  onChange(before: KubeObject | undefined, after: KubeObject | undefined): void;
  /** A CR has left the cache. */
  onGone(key: string): void;
}

/** Watches one entry's CRs and what they own or read, and queues the key of each CR that a change concerns. */
export class Watches {
  /** The CRs. */
  readonly informer: Informer;
  /** Their children, and the objects that they read. */
  readonly cache: ObjectCache;
  readonly queue: WorkQueue;
  readonly slowQueue: SlowQueue;
  readonly #options: WatchesOptions;
  readonly #entry: Entry;
  readonly #namespaces: readonly string[] | undefined;
  #setup: { done: boolean; error?: string } = { done: false };

  constructor(options: WatchesOptions) {
    const { own: { revision }, services, reconciler, isWorking } = options;
    const { client, clock, log, marks, kinds, changes } = services;
    const { resource } = options.kind();
    const entry = this.#entry = revision.entry;
    this.#options = options;
    this.#namespaces = entry.namespace ? [entry.namespace] : services.namespaces;
    this.queue = new WorkQueue({
      clock,
      backoff: entry.queue.backoff,
      rateLimit: entry.queue.rateLimit,
      // Retries may be slow, so one worker is kept free of them.
      mostRetriesAtOnce: Math.max(entry.workers - 1, 1),
      isHealthy: (key) => hasCondition(this.informer.store.get(key), "Ready"),
    });
    this.slowQueue = new SlowQueue(SlowLane.of(clock), (key) => this.queue.add(key));
    let wasMissing = false;
    this.informer = new Informer({
      client,
      clock,
      log,
      resource,
      namespaces: this.#namespaces,
      labelSelector: entry.labelSelector,
      fieldSelector: entry.fieldSelector,
      trim: (object) => trimOwnership(object, marks.statusManager),
      onChange: (before, after) => this.#crChanged(before, after),
      onRestart: (cause) => services.onWatchRestart(resource, cause),
      onState: ({ phase }) => {
        if (wasMissing || phase === "missing") kinds.refresh(resource);
        wasMissing = phase === "missing";
        changes.announce();
      },
    });
    this.cache = new ObjectCache({
      ...services,
      revisions: [options.own],
      groupKind: groupKindOf(resource),
      isNamespaced: resource.namespaced,
      requeue: (key, mayBeStray) =>
        isWorking() && (this.informer.store.get(key) || (mayBeStray && this.#mayHaveGone(key))) && this.queue.add(key),
      requeueAll: () => this.requeueAll(),
      onChildGone: (key, child) => reconciler().noteChildGone(key, child),
      onState: () => changes.announce(),
    });
  }

  /** How many keys wait for a worker or for the slow lane. */
  get depth(): number {
    return this.queue.depth + this.slowQueue.depth;
  }

  /** Whether workers may start. They don't wait for a broken watch on children, which fails their reconciles instead. */
  get synced(): boolean {
    const isSettled = this.cache.childWatches.every((watch) => watch.usable || isFailing(watch));
    return this.informer.synced && this.#setup.done && isSettled;
  }

  /** Why the caches can't be trusted just now. */
  get problem(): string | undefined {
    const own = { resource: this.#options.kind().resource, informer: this.informer };
    for (const { resource, informer: { state } } of [own, ...this.cache.vitalWatches]) {
      if (state.phase === "broken") return `Cannot watch ${resource.plural}: ${state.error.message}`;
    }
    return this.#setup.error;
  }

  /** Keeps the caches up to date until `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    const { services: { kinds, changes }, kind, reconciler } = this.#options;
    kinds.listen((resource, isDifferent) => {
      const isOwn = groupKindOf(resource) === groupKindOf(kind().resource);
      if (!this.cache.kindChanged(resource) && !isOwn) return;
      reconciler().retryRefusals();
      if (isDifferent) this.requeueAll();
      changes.announce();
    }, signal);
    await Promise.all([this.informer.run(signal), this.#startChildWatches(signal)]);
    this.cache.stop();
    this.queue.close();
  }

  /** Queues every CR now, since changes were missed while no workers ran, and again at each resync. */
  async fillQueue(signal: AbortSignal): Promise<void> {
    const { queue, informer: { store } } = this;
    const { services: { clock }, reconciler } = this.#options;
    reconciler().doubtAll();
    // Most CRs need no work, so they queue behind those whose latest spec has not been reconciled.
    for (const cr of store.values()) queue.add(keyOf(cr.metadata), isUpToDate(cr) ? "resync" : "change");
    this.#queueDeletedOwners();
    await Promise.all([
      runResync({ keys: () => store.keys(), queue, periodMs: this.#entry.resyncMs, clock, signal }),
      this.#findUnselected(signal),
    ]);
  }

  requeueAll(priority?: "resync"): void {
    this.#options.reconciler().doubtAll();
    if (!this.#options.isWorking()) return;
    for (const key of this.informer.store.keys()) this.queue.add(key, priority);
    this.#queueDeletedOwners();
  }

  #crChanged(before: KubeObject | undefined, after: KubeObject | undefined): void {
    const { services: { log, changes }, isWorking, onChange, onGone } = this.#options;
    const reconciler = this.#options.reconciler();
    const key = keyOf((after ?? before)!.metadata);
    const was = reconciler.problem;
    reconciler.noteClaim(key, after);
    const { problem } = reconciler;
    if (problem !== was) {
      if (problem) log.error(problem);
      else this.requeueAll();
      changes.announce();
    }
    onChange(before, after);
    if (!after) {
      this.queue.drop(key);
      this.slowQueue.delete(key);
      onGone(key);
    }
    if (!isWorking()) return after ? undefined : reconciler.forget(key);
    if (!after) reconciler.noteDeparture(before!);
    else if (reconciler.noteChange(key)) return;
    this.queue.add(key);
  }

  async #startChildWatches(signal: AbortSignal): Promise<void> {
    const { changes, clock } = this.#options.services;
    while (!signal.aborted && !this.#setup.done) {
      this.#setup = await this.cache.start(signal)
        .then(() => ({ done: true }), (error) => ({ done: false, error: messageOf(error) }));
      changes.announce();
      if (!this.#setup.done) await sleep(clock, SETUP_RETRY_MS, signal);
    }
  }

  /** A CR that was deleted while no runtime ran sent no event. Only the objects that it left behind tell of it. */
  #queueDeletedOwners(): void {
    for (const key of this.cache.ownersOfStrays()) if (this.#mayHaveGone(key)) this.queue.add(key, "resync");
  }

  /** Whether a CR is missing from the cache, though its namespace is watched. */
  #mayHaveGone(key: string): boolean {
    const { namespace } = nameOfKey(key);
    return !this.informer.store.get(key) && (!namespace || (this.#namespaces?.includes(namespace) ?? true));
  }

  /** A CR that stopped matching the selector while no runtime ran sent no event, and still has our finalizer. */
  async #findUnselected(signal: AbortSignal): Promise<void> {
    const { own: { revision }, services: { clock, log } } = this.#options;
    if (!revision.manages || (!this.#entry.labelSelector && !this.#entry.fieldSelector)) return;
    for (let failures = 0; !signal.aborted; failures++) {
      try {
        return await this.#queueUnselected(signal);
      } catch (error) {
        if (!signal.aborted) log.warn(`Cannot look for objects that left the selection: ${messageOf(error)}`);
        await sleep(clock, backoffMs(SEARCH_BACKOFF, failures), signal);
      }
    }
  }

  async #queueUnselected(signal: AbortSignal): Promise<void> {
    const { services: { client }, kind, reconciler } = this.#options;
    const { resource } = kind();
    const namespaces = resource.namespaced ? this.#namespaces : undefined;
    for await (const cr of listObjects(client, resource, { namespaces, signal })) {
      const key = keyOf(cr.metadata);
      if (!this.informer.store.get(key) && reconciler().noteDeparture(cr)) this.queue.add(key, "resync");
    }
  }
}

function isUpToDate({ metadata: { generation }, status }: KubeObject): boolean {
  return generation !== undefined && getKey(status, "observedGeneration") === generation;
}
