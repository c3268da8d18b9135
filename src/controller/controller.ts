import { keyOfResource } from "../cache/watch-pool.ts";
import { sleep } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { declaredKinds } from "../compile/needs.ts";
import type { Revision } from "../compile/revision.ts";
import { requireTerm } from "../election/election.ts";
import type { Term } from "../engine/term.ts";
import { type Outcome, runWorkers } from "../engine/workers.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { apiVersionOf, type KubeObject } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { groupKindOf } from "../metadata/marks.ts";
import { takesStatus } from "../render/status.ts";
import type { Measured } from "./cr-metrics.ts";
import { HeldEvents } from "./held-events.ts";
import { Inspector } from "./inspector.ts";
import { Journal } from "./journal.ts";
import { blockerOf, type Peer } from "./peers.ts";
import { buildRunning, type Running, type RunningOptions } from "./running.ts";
import type { Services } from "./services.ts";
import { type ControllerState, healthOf, STARTING } from "./state.ts";
import { type Health, NO_CONVERSION, type OperatorReport } from "./view.ts";

const RECONCILE_TIMEOUT_MS = 5 * 60_000;
const DISCOVERY_RETRY_MS = 2_000;
const SCHEMA_RECHECK_MS = 5_000;
/** Nothing announces that a dependency's queue has drained, so its health is also polled. */
const DEPENDENCY_RECHECK_MS = 1_000;

/** Runs one entry: finds its kind, fills its caches, and reconciles its CRs while this replica holds the Lease. */
export class Controller implements Peer {
  readonly name: string;
  readonly endpoints: Peer["endpoints"];
  readonly revision: Revision;
  readonly inspector: Inspector;
  readonly #options: RunningOptions;
  readonly #services: Services;
  readonly #log: Logger;
  readonly #journal: Journal;
  readonly #events: HeldEvents;
  readonly #stop = new AbortController();
  #state: ControllerState = { phase: "discovering" };
  #kind: KindInfo | undefined;
  #done: Promise<void> | undefined;

  constructor(options: RunningOptions) {
    const { own: { revision }, services, peers } = options;
    this.name = revision.entry.name;
    this.endpoints = revision.entry.endpoints;
    this.revision = revision;
    this.#options = options;
    this.#services = services;
    this.#log = services.log.with({ crd: this.name });
    this.#journal = new Journal(services.clock);
    const hasBacklog = () => (this.#running?.watches.queue.changes ?? 0) > revision.entry.workers;
    this.#events = new HeldEvents({ recorder: services.events, clock: services.clock, hasBacklog });
    this.inspector = new Inspector({ controller: this, peers, journal: this.#journal, running: () => this.#running });
  }

  /** `abort` cancels the reconciles in flight. */
  start(abort: AbortSignal): void {
    this.#done = this.#run(abort);
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#done;
    this.#enter({ phase: "stopped" });
    try {
      await this.#options.own.hooks?.close();
    } catch (error) {
      this.#log.error(`Cannot stop the hooks: ${messageOf(error)}`);
    }
    this.#log.info("Stopped");
  }

  requeueAll(priority?: "resync"): void {
    this.#running?.watches.requeueAll(priority);
    this.#running?.rollout.wake();
  }

  /** The revision that serves an object, which need not exist yet. */
  revisionFor(cr: KubeObject): Revision | undefined {
    return this.#running?.rollout.revisionFor(cr)?.revision;
  }

  isLoading(cr: KubeObject): boolean {
    return !this.#stop.signal.aborted && (this.#running?.rollout.isLoading(cr) ?? !!this.served);
  }

  async #run(abort: AbortSignal): Promise<void> {
    const { signal } = this.#stop;
    const { kinds, changes } = this.#services;
    kinds.listen(() => changes.announce(), signal);
    while (!signal.aborted) {
      const kind = await this.#discover(signal);
      if (kind) await this.#serve(kind, abort);
    }
  }

  /** Waits until the kind is served. Undefined after a failure or a stop. */
  async #discover(signal: AbortSignal): Promise<KindInfo | undefined> {
    const { kinds, changes, clock } = this.#services;
    try {
      const kind = await kinds.require(this.revision.entry.apiTypes, signal);
      this.#enter({ phase: "discovering", reason: kind ? undefined : this.#notInstalled });
      await changes.until(() => !!this.#lookup?.info, signal);
    } catch (error) {
      if (!signal.aborted) this.#enter({ phase: "discovering", reason: messageOf(error) });
      await sleep(clock, DISCOVERY_RETRY_MS, signal);
    }
    return signal.aborted ? undefined : this.#lookup?.info;
  }

  /** Watches the kind and works in each term of the Lease, until a stop or until the CRD goes or no longer fits. */
  async #serve(kind: KindInfo, abort: AbortSignal): Promise<void> {
    const { changes, leadership, metrics } = this.#services;
    this.#kind = kind;
    metrics.addOperator(this.gvk, declaredKinds(this.revision).map(({ kind }) => kind));
    metrics.addWatch(kind.resource.kind);
    if (this.revision.manages && !takesStatus(kind) && !isBuiltinGroup(kind.resource.group)) {
      this.#log.warn(`${kind.resource.kind} gets no status: its CRD needs the status subresource and a "status" field`);
    }
    const stillServed = () => {
      const served = this.#lookup?.info;
      return served && keyOfResource(served.resource) === keyOfResource(kind.resource) ? served : undefined;
    };
    const running = this.#build(() => this.#kind = stillServed() ?? kind);
    this.#enter({ phase: "syncing", running });
    const ending = new AbortController();
    // A signal of its own, since the last reconciles still read the caches after `ending`.
    const unwatch = new AbortController();
    const watching = Promise.all([running.watches.run(unwatch.signal), running.rollout.run(unwatch.signal)]);
    changes.until(() => !stillServed() || (this.isWorking && !!this.#schemaProblem), this.#stop.signal)
      .then(() => ending.abort());
    void this.#refreshSchemaUntilItFits(kind, ending.signal);

    await changes.until(() => running.watches.synced, ending.signal);
    const openTerm = () => {
      const term = leadership.termOf(this.name);
      return term?.stop.aborted ? undefined : term;
    };
    while (!ending.signal.aborted) {
      this.#enter({ phase: "standby", running });
      await changes.until(() => !!openTerm(), ending.signal);
      const term = openTerm();
      await term?.during(this.#work(running, term, ending.signal, abort));
    }
    this.#enter({ phase: "discovering" });
    unwatch.abort();
    await watching;
  }

  /** Reconciles for one term. After `ending` what is in flight may finish, and after `cancel` it may not. */
  async #work(running: Running, term: Term, ending: AbortSignal, cancel: AbortSignal): Promise<void> {
    const [stop, abort] = [AbortSignal.any([ending, term.stop]), AbortSignal.any([cancel, term.abort])];
    const { reconciler, rollout, watches: { queue, slowQueue, informer: { store } } } = running;
    const { clock, intercept, writers } = this.#services;
    const { workers } = this.revision.entry;
    await this.#untilUnblocked(running, stop);
    if (stop.aborted) return;
    this.#log.info(`Started ${workers} workers for ${this.gvk}`);
    this.#enter({ phase: "working", running, term });
    const groupKind = groupKindOf(this.#kind!.resource);
    const handle = (key: string, signal: AbortSignal) =>
      writers.during(this, groupKind, (mayWrite) => {
        const isResync = queue.isResync(key);
        const reconcile = () =>
          intercept({ crd: this.name, key, object: store.get(key), signal }, () =>
            reconciler.reconcile(key, signal, { mayWrite, isResync }));
        return mayWrite ? rollout.around(key, isResync, signal, reconcile) : reconcile();
      });
    rollout.setTerm(AbortSignal.any([stop, abort]));
    await Promise.all([
      running.watches.fillQueue(AbortSignal.any([stop, abort])),
      runWorkers({
        queue,
        count: workers,
        clock,
        timeoutMs: RECONCILE_TIMEOUT_MS,
        stop,
        abort,
        handle,
        onStart: (key) => {
          slowQueue.start(key);
          this.#journal.active++;
        },
        onFinish: (key, outcome, durationMs) => {
          slowQueue.finish(key);
          this.#journal.active--;
          if (outcome) this.#count(key, store.get(key), outcome, durationMs);
          this.#events.review();
        },
      }),
    ]);
    rollout.setTerm(undefined);
    slowQueue.clear();
    this.#events.release();
    this.#journal.forgetObjects();
  }

  async #untilUnblocked(running: Running, signal: AbortSignal): Promise<void> {
    const { changes, clock } = this.#services;
    const blocker = () => this.#schemaProblem ?? blockerOf(this, this.#options.peers());
    for (let reason = blocker(); reason && !signal.aborted; reason = blocker()) {
      this.#enter({ phase: "blocked", running, reason });
      const recheck = new AbortController();
      const cancel = clock.after(DEPENDENCY_RECHECK_MS, () => recheck.abort());
      await changes.until(() => blocker() !== reason, AbortSignal.any([signal, recheck.signal]));
      cancel();
    }
  }

  /** Only a closed watch tells of a changed CRD, so a change from before the watch began has to be polled for. */
  async #refreshSchemaUntilItFits({ resource }: KindInfo, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && this.#schemaProblem) {
      this.#services.kinds.refresh(resource);
      await sleep(this.#services.clock, SCHEMA_RECHECK_MS, signal);
    }
  }

  /** `kind` gives the kind with its latest schema. */
  #build(kind: () => KindInfo): Running {
    const mayWrite = () => this.#state.phase === "working" && this.#state.term.isValid;
    const client = this.#services.client.guarded(() => requireTerm(mayWrite()));
    const services = { ...this.#services, client, log: this.#log };
    const parts = { controller: this, journal: this.#journal, events: this.#events, kind };
    return buildRunning({ ...this.#options, services }, parts);
  }

  #enter(state: ControllerState): void {
    const [before, after] = [this.#state, state].map((one) => "reason" in one ? one.reason : undefined);
    if (after && after !== before) this.#log.info(`Waiting: ${after}`);
    this.#state = state;
    this.#services.changes.announce();
  }

  #count(key: string, cr: KubeObject | undefined, outcome: Outcome, durationMs: number): void {
    if (outcome.result === "deferred") return;
    const error = outcome.result === "retry" ? messageOf(outcome.error) : undefined;
    const isNewError = this.#journal.count(key, error, durationMs, cr?.metadata.generation);
    if (isNewError) this.#log.error(`Cannot reconcile ${key}: ${error}`);
    this.#services.metrics.countReconcile(this.gvk, error !== undefined, durationMs);
  }

  measured(): Measured[] {
    return [...this.#journal.measured.values()];
  }

  health(): Health {
    const { leadership } = this.#services;
    const lookup = this.#lookup;
    const isUnwatchable = this.#running?.watches.informer.state.phase === "missing";
    const notFound = lookup && !lookup.info ? lookup.problem ?? this.#notInstalled : undefined;
    return healthOf(this.#state, {
      rival: leadership.rival?.reason,
      kindProblem: isUnwatchable ? this.#notInstalled : notFound,
      leaseProblem: leadership.problemOf(this.name),
      hookProblem: this.#running?.rollout.hookProblem,
      limits: this.revision.entry.queue,
      journal: this.#journal,
    });
  }

  report(): OperatorReport {
    const { entry } = this.revision;
    const { leadership, cluster } = this.#services;
    const { total, failures, active, lastError } = this.#journal;
    const health = this.isWorking && this.#running!.rollout.isUnknown ? STARTING : this.health();
    const isFine = health.state === "healthy" || health.state === "standby";
    const rollout = this.#running?.rollout.report();
    // It comes last, since it has an alert of its own and must not hide another fault.
    const stop = rollout?.needsAction ? rollout.message : undefined;
    // Not part of `health`, since they must not hold up the controllers that depend on this one.
    const problem = isFine ? this.#running?.rollout.problem ?? cluster?.problemOf(entry) ?? stop : undefined;
    return {
      name: entry.name,
      description: entry.description,
      gvk: this.gvk,
      state: problem ? "degraded" : health.state,
      healthy: isFine && !problem,
      reason: problem ?? health.reason,
      leader: leadership.holderOf(this.name),
      workers: entry.workers,
      workersActive: active,
      resync: formatDuration(entry.resyncMs),
      dependsOn: entry.dependsOn.map(({ name }) => name),
      queueDepth: this.#running?.watches.depth ?? 0,
      resourceCount: this.#running?.watches.informer.store.size ?? 0,
      totalReconciles: total,
      errorRate: total && failures / total,
      lastError,
      conversion: cluster?.conversionOf(entry) ?? NO_CONVERSION,
      rollout,
    };
  }

  get isWorking(): boolean {
    return this.#state.phase === "working";
  }

  get holdsLease(): boolean {
    return !!this.#services.leadership.termOf(this.name);
  }

  get kind(): KindInfo | undefined {
    return this.#kind;
  }

  get served(): Peer["served"] {
    const lookup = this.#lookup;
    return lookup ? lookup.info : "unknown";
  }

  get gvk(): string {
    const { group = "", version = "", kind = "" } = this.#kind?.resource ?? this.revision.entry.apiTypes;
    return `${apiVersionOf({ group, version })}, Kind=${kind}`;
  }

  get #running(): Running | undefined {
    return "running" in this.#state ? this.#state.running : undefined;
  }

  /** What discovery last said of the kind. */
  get #lookup(): ReturnType<Services["kinds"]["peek"]> {
    return this.#services.kinds.peek(this.revision.entry.apiTypes);
  }

  get #schemaProblem(): string | undefined {
    const kind = this.#lookup?.info;
    return kind && this.#services.cluster?.schemaProblemOf(this.revision, kind);
  }

  get #notInstalled(): string {
    return `The CRD for ${this.gvk.replace(/^, /, "")} is not installed`;
  }
}
