import { sleep } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import type { Term } from "../engine/term.ts";
import type { Outcome } from "../engine/workers.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { typeAt } from "../kube/field-type.ts";
import { apiVersionOf } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { groupKindOf } from "../metadata/marks.ts";
import type { Revision } from "../compile/revision.ts";
import type { HookRunner } from "../hooks/runner.ts";
import { keyOfResource } from "../cache/watch-pool.ts";
import { takesStatus } from "../render/status.ts";
import type { Changes } from "../common/changes.ts";
import { requireTerm } from "../election/election.ts";
import { Inspector } from "./inspector.ts";
import { Journal } from "./journal.ts";
import type { Services } from "./services.ts";
import { Stack } from "./stack.ts";
import type { OperatorReport, OperatorState, OperatorView } from "./view.ts";
import type { Candidate } from "./writers.ts";

const DISCOVERY_RETRY_MS = 2_000;
const MISFIT_RECHECK_MS = 5_000;
/** A queue drains without announcing it, so a dependency's health is also looked at this often. */
const DEPENDENCY_RECHECK_MS = 1_000;

const NO_CONVERSION = { enabled: false, total: 0, success: 0, failures: 0, avgLatencyMs: 0, p95LatencyMs: 0 };

export interface OperatorOptions {
  revision: Revision;
  services: Services;
  changes: Changes;
  hooks?: HookRunner;
  /** Why the operator may not start yet, if it may not. */
  blockedBy(operator: Operator): string | undefined;
  /** An operator that writes for a kind, by `group/Kind`. */
  managerOf(groupKind: string): Operator | undefined;
}

/** One entry's whole life: waiting for its CRD and its dependencies, running, and stopping. */
export class Operator implements OperatorView, Candidate {
  readonly revision: Revision;
  readonly inspector: Inspector;
  readonly #options: OperatorOptions;
  readonly #services: Services;
  readonly #log: Logger;
  readonly #journal: Journal;
  readonly #stop = new AbortController();
  #kind: KindInfo | undefined;
  #stack: Stack | undefined;
  #term: Term | undefined;
  #waitingFor: string | undefined;
  #isWorking = false;
  #hasStopped = false;
  #running: Promise<void> | undefined;

  constructor(options: OperatorOptions) {
    this.revision = options.revision;
    this.#options = options;
    this.#services = options.services;
    this.#log = options.services.log.with({ crd: this.name });
    this.#journal = new Journal(options.services.clock);
    this.inspector = new Inspector({
      revision: this.revision,
      journal: this.#journal,
      stack: () => this.#stack,
      hasOurStatus: () =>
        !!this.#kind && takesStatus(this.#kind) && !!typeAt(this.#kind.type, ["status", "conditions"]) &&
        options.managerOf(groupKindOf(this.#kind.resource)) !== undefined,
      entryOf: (groupKind) => {
        const manager = options.managerOf(groupKind);
        return manager?.endpoints.enabled && manager.endpoints.info && takesStatus(manager.kind!)
          ? manager.name
          : undefined;
      },
    });
  }

  get name(): string {
    return this.revision.entry.name;
  }

  get endpoints(): OperatorView["endpoints"] {
    return this.revision.entry.endpoints;
  }

  /** Undefined until discovery has found it. */
  get kind(): KindInfo | undefined {
    return this.#kind;
  }

  get served(): Candidate["served"] {
    const lookup = this.#services.kinds.peek(this.revision.entry.apiTypes);
    return lookup ? lookup.info : "unknown";
  }

  /** Why it must not run on its CRD as that is served now. */
  get misfit(): string | undefined {
    const kind = this.#servedKind();
    return kind && this.#services.misfitOf?.(this.revision, kind);
  }

  /** Its cache is synced and its workers are running. */
  get started(): boolean {
    return this.#isWorking;
  }

  get gvk(): string {
    const { group = "", version = "", kind = "" } = this.#kind?.resource ?? this.revision.entry.apiTypes;
    return `${apiVersionOf({ group, version })}, Kind=${kind}`;
  }

  /** `abort` cancels reconciles in flight. */
  start(abort: AbortSignal): void {
    this.#running = this.#run(abort);
  }

  takeOver(): void {
    this.#stack?.requeueAll("resync");
  }

  /** Resolves when the reconciles in flight have finished. */
  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#running;
    this.#hasStopped = true;
    try {
      await this.#options.hooks?.close();
    } catch (error) {
      this.#log.error(`Cannot stop the hooks: ${messageOf(error)}`);
    }
    this.#log.info("Stopped");
  }

  report(): OperatorReport {
    const { entry } = this.revision;
    const { total, failures, active, lastError } = this.#journal;
    const { state, reason } = this.health();
    return {
      name: entry.name,
      description: entry.description,
      gvk: this.gvk,
      state,
      healthy: state === "healthy" || state === "standby",
      reason,
      leader: this.#services.leadership.holderOf(this.name),
      workers: entry.workers,
      workersActive: active,
      resync: formatDuration(entry.resyncMs),
      dependsOn: entry.dependsOn.map(({ name }) => name),
      queueDepth: this.#stack?.depth ?? 0,
      resourceCount: this.#stack?.informer.store.size ?? 0,
      totalReconciles: total,
      errorRate: total && failures / total,
      lastError,
      conversion: this.#services.conversionReport?.(entry) ?? NO_CONVERSION,
    };
  }

  health(): { state: OperatorState; reason?: string } {
    const stack = this.#stack;
    if (this.#hasStopped) return { state: "stopped", reason: "The runtime is shutting down" };
    const { rival } = this.#services.leadership;
    if (rival) return { state: "standby", reason: rival.reason };
    if (stack?.problem) return { state: "degraded", reason: stack.problem };
    if (stack?.informer.state.phase === "missing") return { state: "waiting", reason: this.#missingKind };
    const lookup = this.#services.kinds.peek(this.revision.entry.apiTypes);
    if (lookup && !lookup.info) return { state: "waiting", reason: lookup.problem ?? this.#missingKind };
    if (this.#waitingFor) return { state: "waiting", reason: this.#waitingFor };
    if (stack?.synced && !this.#term) {
      const reason = this.#services.leadership.problemOf(this.name);
      return reason ? { state: "degraded", reason } : { state: "standby" };
    }
    if (!stack || !this.#isWorking) return { state: "starting", reason: "Its caches are not synced yet" };
    const hookProblem = this.#options.hooks?.problem?.();
    if (hookProblem) return { state: "degraded", reason: hookProblem };
    const { maxDepth = Infinity, failureThreshold } = this.revision.entry.queue;
    const { failuresInARow, lastError } = this.#journal;
    if (stack.depth > maxDepth) {
      return {
        state: "degraded",
        reason: `The queue holds ${stack.depth} keys, past its maxDepth of ${maxDepth}`,
      };
    }
    if (failuresInARow < failureThreshold) return { state: "healthy" };
    return { state: "degraded", reason: `${failuresInARow} reconciles in a row have failed. The last: ${lastError}` };
  }

  get #missingKind(): string {
    return `The CRD for ${this.gvk.replace(/^, /, "")} is not installed`;
  }

  async #run(abort: AbortSignal): Promise<void> {
    const { signal } = this.#stop;
    const { kinds } = this.#services;
    kinds.listen(() => this.#options.changes.announce(), signal);
    while (!signal.aborted) {
      const kind = await this.#awaitKind();
      if (kind) await this.#serve(kind, abort);
    }
  }

  /** The kind as discovery knows it now. */
  #servedKind(): KindInfo | undefined {
    return this.#services.kinds.peek(this.revision.entry.apiTypes)?.info;
  }

  async #awaitKind(): Promise<KindInfo | undefined> {
    const { signal } = this.#stop;
    try {
      if (!await this.#services.kinds.require(this.revision.entry.apiTypes, signal)) this.#wait(this.#missingKind);
      this.#options.changes.announce();
      await this.#options.changes.until(() => !!this.#servedKind(), signal);
    } catch (error) {
      if (!signal.aborted) this.#wait(messageOf(error));
      await sleep(this.#services.clock, DISCOVERY_RETRY_MS, signal);
    }
    return signal.aborted ? undefined : this.#servedKind();
  }

  async #serve(kind: KindInfo, abort: AbortSignal): Promise<void> {
    const { changes } = this.#options;
    this.#kind = kind;
    this.#wait(undefined);
    this.#services.metrics.addOperator(this.gvk);
    if (this.revision.manages && !takesStatus(kind) && !isBuiltinGroup(kind.resource.group)) {
      this.#log.warn(`${kind.resource.kind} gets no status: its CRD needs the status subresource and a "status" field`);
    }
    const isSame = () => {
      const served = this.#servedKind();
      return !!served && keyOfResource(served.resource) === keyOfResource(kind.resource);
    };
    const ending = new AbortController();
    const caches = new AbortController();
    const stack = this.#stack = this.#makeStack(() => this.#kind = isSame() ? this.#servedKind()! : kind);
    const watching = stack.watch(caches.signal);
    changes.until(() => !isSame() || (this.#isWorking && !!this.misfit), this.#stop.signal).then(() => ending.abort());
    void this.#refreshWhileMisfit(kind, ending.signal);

    await changes.until(() => stack.synced, ending.signal);
    const termToServe = () => {
      const term = this.#services.leadership.termOf(this.name);
      return term?.stop.aborted ? undefined : term;
    };
    while (!ending.signal.aborted) {
      await changes.until(() => !!termToServe(), ending.signal);
      const term = this.#term = termToServe();
      await term?.during(
        this.#work(stack, AbortSignal.any([ending.signal, term.stop]), AbortSignal.any([abort, term.abort])),
      );
      this.#term = undefined;
    }
    caches.abort();
    await watching;
    this.#stack = undefined;
  }

  /** A CRD that changed before the watch began ends no watch, so the schema at hand may be an old one. */
  async #refreshWhileMisfit({ resource }: KindInfo, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && this.misfit) {
      this.#services.kinds.refresh(resource);
      await sleep(this.#services.clock, MISFIT_RECHECK_MS, signal);
    }
  }

  async #work(stack: Stack, stop: AbortSignal, abort: AbortSignal): Promise<void> {
    await this.#awaitDependencies(stop);
    this.#wait(undefined);
    if (stop.aborted) return;
    this.#log.info(`Started ${this.revision.entry.workers} workers for ${this.gvk}`);
    const working = stack.work(stop, abort);
    this.#setWorking(true);
    await working;
    this.#journal.forgetObjects();
    this.#setWorking(false);
  }

  async #awaitDependencies(signal: AbortSignal): Promise<void> {
    const { blockedBy, changes } = this.#options;
    while (!signal.aborted && this.#wait(blockedBy(this))) {
      const recheck = new AbortController();
      const cancel = this.#services.clock.after(DEPENDENCY_RECHECK_MS, () => recheck.abort());
      await changes.until(() => blockedBy(this) !== this.#waitingFor, AbortSignal.any([signal, recheck.signal]));
      cancel();
    }
  }

  #makeStack(kind: () => KindInfo): Stack {
    return new Stack({
      revision: this.revision,
      services: { ...this.#services, client: this.#services.client.guarded(() => requireTerm(this.#term?.isValid)) },
      log: this.#log,
      hooks: this.#options.hooks,
      journal: this.#journal,
      kind,
      inTurn: (pass) => this.#services.writers.during(this, groupKindOf(kind().resource), pass),
      onState: () => this.#options.changes.announce(),
      onDriftRepaired: (childKind) => this.#services.metrics.countRepair(this.gvk, childKind),
      onStart: () => this.#journal.active++,
      onFinish: (key, outcome, durationMs) => this.#finished(key, outcome, durationMs),
    });
  }

  #finished(key: string, outcome: Outcome | undefined, durationMs: number): void {
    this.#journal.active--;
    if (!outcome || outcome.result === "deferred") return;
    const error = outcome.result === "retry" ? messageOf(outcome.error) : undefined;
    const generation = this.#stack?.informer.store.get(key)?.metadata.generation;
    if (this.#journal.count(key, error, durationMs, generation)) this.#log.error(`Cannot reconcile ${key}: ${error}`);
    this.#services.metrics.countReconcile(this.gvk, error !== undefined, durationMs);
  }

  #setWorking(isWorking: boolean): void {
    this.#isWorking = isWorking;
    this.#options.changes.announce();
  }

  #wait(reason: string | undefined): string | undefined {
    if (reason && reason !== this.#waitingFor) this.#log.info(`Waiting: ${reason}`);
    return this.#waitingFor = reason;
  }
}
