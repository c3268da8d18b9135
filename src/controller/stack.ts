import { sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { getKey } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import { Informer } from "../engine/informer.ts";
import { runResync } from "../engine/resync.ts";
import { SlowLane, SlowQueue } from "../engine/slow-lane.ts";
import { WorkQueue } from "../engine/work-queue.ts";
import { type Outcome, runWorkers } from "../engine/workers.ts";
import { listPages } from "../kube/client.ts";
import { keyOf, type KubeObject, nameOfKey } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { groupKindOf } from "../metadata/marks.ts";
import type { Revision } from "../compile/revision.ts";
import { hasCondition } from "../metadata/readiness.ts";
import type { HookRunner } from "../hooks/runner.ts";
import type { ChildStanding } from "../reconcile/inspect.ts";
import { isFailing, ObjectCache } from "../cache/object-cache.ts";
import { Reconciler } from "../reconcile/reconciler.ts";
import { trimOwnership } from "../cache/trim.ts";
import { HeldEvents } from "./held-events.ts";
import type { Journal } from "./journal.ts";
import type { Services } from "./services.ts";

const RECONCILE_TIMEOUT_MS = 5 * 60_000;
const SETUP_RETRY_MS = 2_000;
const SLOWEST_SEARCH_RETRY_MS = 5 * 60_000;

export interface StackOptions {
  revision: Revision;
  services: Services;
  log: Logger;
  hooks?: HookRunner;
  journal: Journal;
  kind(): KindInfo;
  /** Runs a pass, telling it whether this entry is its kind's writer. */
  inTurn(pass: (mayWrite: boolean) => Promise<Outcome>): Promise<Outcome>;
  onState(): void;
  onDriftRepaired(kind: string): void;
  onStart(key: string): void;
  onFinish(key: string, outcome: Outcome | undefined, durationMs: number): void;
}

/** The informer, queue and reconciler of one entry, for as long as its kind is served. */
export class Stack {
  readonly informer: Informer;
  readonly queue: WorkQueue;
  readonly slowQueue: SlowQueue;
  readonly #options: StackOptions;
  readonly #cache: ObjectCache;
  readonly #reconciler: Reconciler;
  readonly #events: HeldEvents;
  /** A standby queues nothing. It looks at every object when it takes over. */
  #isWorking = false;
  #setup: { done: boolean; error?: string } = { done: false };

  constructor(options: StackOptions) {
    const { revision, services, log, hooks, journal, onState } = options;
    const { entry } = revision;
    const { resource } = options.kind();
    this.#options = options;
    let wasMissing = false;
    this.queue = new WorkQueue({
      clock: services.clock,
      backoff: entry.queue.backoff,
      rateLimit: entry.queue.rateLimit,
      // Failures may be slow, so one worker is kept from them.
      mostRetriesAtOnce: Math.max(entry.workers - 1, 1),
      isHealthy: (key) => hasCondition(this.informer.store.get(key), "Ready"),
    });
    this.slowQueue = new SlowQueue(SlowLane.of(services.clock), (key) => this.queue.add(key));
    this.informer = new Informer({
      client: services.client,
      clock: services.clock,
      log,
      resource,
      namespaces: this.#namespaces,
      labelSelector: entry.labelSelector,
      fieldSelector: entry.fieldSelector,
      trim: (object) => trimOwnership(object, services.marks.statusManager),
      onChange: (before, after) => this.#changed(before, after),
      onRestart: (cause) => services.onWatchRestart(resource, cause),
      onState: ({ phase }) => {
        if (wasMissing || phase === "missing") services.kinds.refresh(resource);
        wasMissing = phase === "missing";
        onState();
      },
    });
    const { store } = this.informer;
    this.#events = new HeldEvents({
      recorder: services.events,
      clock: services.clock,
      hasBacklog: () => this.queue.changes > entry.workers,
    });
    this.#cache = new ObjectCache({
      ...services,
      revision,
      groupKind: groupKindOf(resource),
      keepsWholeChildren: !!hooks,
      isNamespaced: resource.namespaced,
      requeue: (key, mayBeStray) =>
        this.#isWorking && (store.get(key) || (mayBeStray && this.#mayHaveGone(key))) && this.queue.add(key),
      requeueAll: () => this.requeueAll(),
      onChildGone: (key, child) => this.#reconciler.noteChildGone(key, child),
      onState,
    });
    this.#reconciler = new Reconciler(
      {
        ...services,
        ...options,
        revisionFor: () => options,
        store,
        cache: this.#cache,
        events: {
          record: (cr, event) => {
            journal.note(cr, event);
            this.#events.record(cr, event);
          },
        },
        onUnwrittenStatus: (key, blocker) =>
          blocker === undefined || !store.get(key)
            ? journal.unwritten.delete(key)
            : journal.unwritten.set(key, blocker),
      },
      (key) => this.queue.add(key),
      this.slowQueue,
    );
  }

  /** How many keys wait for a worker or for the slow lane. */
  get depth(): number {
    return this.queue.depth + this.slowQueue.depth;
  }

  get #namespaces(): readonly string[] | undefined {
    const { revision: { entry }, services } = this.#options;
    return entry.namespace ? [entry.namespace] : services.namespaces;
  }

  /** Whether workers have all that they need. A broken watch on children doesn't hold them back: it fails their passes. */
  get synced(): boolean {
    const isSettled = this.#cache.childWatches.every((watch) => watch.usable || isFailing(watch));
    return this.informer.synced && this.#setup.done && isSettled;
  }

  /** Why the caches can't be trusted just now. */
  get problem(): string | undefined {
    const own = { resource: this.#options.kind().resource, informer: this.informer };
    for (const { resource, informer: { state } } of [own, ...this.#cache.vitalWatches]) {
      if (state.phase === "broken") return `Cannot watch ${resource.plural}: ${state.error.message}`;
    }
    return this.#setup.error ?? this.#reconciler.problem;
  }

  inspect(cr: KubeObject): Promise<ChildStanding[]> {
    return this.#reconciler.inspect(cr);
  }

  /** Keeps the caches in step until `signal` aborts. */
  async watch(signal: AbortSignal): Promise<void> {
    this.#options.services.kinds.listen((resource, isDifferent) => {
      const isOwn = groupKindOf(resource) === groupKindOf(this.#options.kind().resource);
      if (!this.#cache.kindChanged(resource) && !isOwn) return;
      this.#reconciler.retryRefusals();
      if (isDifferent) this.requeueAll();
      this.#options.onState();
    }, signal);
    await Promise.all([this.informer.run(signal), this.#setUp(signal)]);
    this.#cache.stop();
    this.queue.close();
  }

  /** Reconciles until `stop` aborts and what is in flight has finished, or until `abort` does. */
  async work(stop: AbortSignal, abort: AbortSignal): Promise<void> {
    const { revision: { entry }, services: { clock, intercept }, inTurn, onStart, onFinish } = this.#options;
    const { queue, informer: { store } } = this;
    const signal = AbortSignal.any([stop, abort]);
    this.#isWorking = true;
    this.#reconciler.doubtAll();
    // Most objects are converged, so those that aren't, and any change made meanwhile, go first.
    for (const cr of store.values()) queue.add(keyOf(cr.metadata), isSettled(cr) ? "resync" : "change");
    this.#queueStrays();
    await Promise.all([
      runWorkers({
        queue,
        count: entry.workers,
        clock,
        timeoutMs: RECONCILE_TIMEOUT_MS,
        stop,
        abort,
        handle: (key, signal) =>
          intercept(
            { crd: entry.name, key, object: store.get(key), signal },
            () =>
              inTurn((mayWrite) =>
                this.#reconciler.reconcile(key, signal, { mayWrite, isResync: queue.isResync(key) })
              ),
          ),
        onStart: (key) => {
          this.slowQueue.start(key);
          onStart(key);
        },
        onFinish: (key, ...ending) => {
          this.slowQueue.finish(key);
          onFinish(key, ...ending);
          this.#events.review();
        },
      }),
      runResync({ keys: () => store.keys(), queue, periodMs: entry.resyncMs, clock, signal }),
      this.#findDepartures(signal),
    ]);
    this.slowQueue.clear();
    this.#events.release();
    this.#isWorking = false;
  }

  requeueAll(priority?: "resync"): void {
    this.#reconciler.doubtAll();
    if (!this.#isWorking) return;
    for (const key of this.informer.store.keys()) this.queue.add(key, priority);
    this.#queueStrays();
  }

  /** No event tells of a CR that went without its cleanup while nothing was running. */
  #queueStrays(): void {
    for (const key of this.#cache.ownersOfStrays()) if (this.#mayHaveGone(key)) this.queue.add(key, "resync");
  }

  /** Whether the cache lacks a CR that lies where this entry looks. */
  #mayHaveGone(key: string): boolean {
    const { namespace } = nameOfKey(key);
    return !this.informer.store.get(key) && (!namespace || (this.#namespaces?.includes(namespace) ?? true));
  }

  #changed(before: KubeObject | undefined, after: KubeObject | undefined): void {
    const key = keyOf((after ?? before)!.metadata);
    const was = this.#reconciler.problem;
    this.#reconciler.noteClaim(key, after);
    const { problem } = this.#reconciler;
    if (problem !== was) {
      if (problem) this.#options.log.error(problem);
      else this.requeueAll();
      this.#options.onState();
    }
    if (!after) {
      this.queue.drop(key);
      this.slowQueue.delete(key);
      this.#options.journal.forget(key);
    }
    if (!this.#isWorking) return after ? undefined : this.#reconciler.forget(key);
    if (!after) this.#reconciler.noteDeparture(before!);
    else if (this.#reconciler.noteChange(key)) return;
    this.queue.add(key);
  }

  async #setUp(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !this.#setup.done) {
      this.#setup = await this.#cache.start(signal)
        .then(() => ({ done: true }), (error) => ({ done: false, error: messageOf(error) }));
      this.#options.onState();
      if (!this.#setup.done) await sleep(this.#options.services.clock, SETUP_RETRY_MS, signal);
    }
  }

  /** No event tells of a CR that left the selection while nothing was running. */
  async #findDepartures(signal: AbortSignal): Promise<void> {
    const { revision: { entry, manages }, services: { clock }, log } = this.#options;
    if (!manages || (!entry.labelSelector && !entry.fieldSelector)) return;
    for (let delay = SETUP_RETRY_MS; !signal.aborted; delay = Math.min(delay * 2, SLOWEST_SEARCH_RETRY_MS)) {
      try {
        return await this.#queueUnselected(signal);
      } catch (error) {
        if (!signal.aborted) log.warn(`Cannot look for objects that left the selection: ${messageOf(error)}`);
        await sleep(clock, delay, signal);
      }
    }
  }

  async #queueUnselected(signal: AbortSignal): Promise<void> {
    const { resource } = this.#options.kind();
    for (const namespace of (resource.namespaced && this.#namespaces) || [undefined]) {
      for await (const { items } of listPages(this.#options.services.client, resource, { namespace, signal })) {
        for (const cr of items) {
          const key = keyOf(cr.metadata);
          if (!this.informer.store.get(key) && this.#reconciler.noteDeparture(cr)) this.queue.add(key, "resync");
        }
      }
    }
  }
}

function isSettled({ metadata: { generation }, status }: KubeObject): boolean {
  return generation !== undefined && getKey(status, "observedGeneration") === generation;
}
