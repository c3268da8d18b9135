// What a worker calls with a key from the queue. It picks the kind of reconcile, and turns its report into an outcome.
import { messageOf, UserError } from "../common/errors.ts";
import { silentLogger } from "../common/logger.ts";
import { NO_SIGNALS } from "../compile/signals.ts";
import type { SlowQueue } from "../engine/slow-lane.ts";
import type { Outcome } from "../engine/workers.ts";
import { hasCode } from "../kube/errors.ts";
import { keyOf, type KubeObject, nameOfKey, resourceName } from "../kube/objects.ts";
import { groupKindOfObject, JOB } from "../metadata/marks.ts";
import type { Mask } from "../metadata/mask.ts";
import { refersTo } from "../metadata/references.ts";
import { isPaused } from "../metadata/requests.ts";
import { childKey } from "../render/candidates.ts";
import { soonest } from "../render/progress.ts";
import { isOutdated } from "./api-errors.ts";
import type { Context, LiveRevision, ReconcilerOptions } from "./context.ts";
import { converge } from "./converge.ts";
import { answerRequests, heedRequests } from "./cr/answer.ts";
import { Superseded } from "./cr/cr-writer.ts";
import { endPause, holdPaused } from "./cr/pause.ts";
import { recordTimes } from "./cr/times.ts";
import { Departures } from "./departures.ts";
import { ExpensiveRenders } from "./expensive-renders.ts";
import { finalize } from "./finalize.ts";
import { failedForecast, type Forecast, forecast, type ForecastOptions } from "./forecast.ts";
import { inspect, type Inspection } from "./inspect.ts";
import { KatalogClaims } from "./katalog-claims.ts";
import { forAnotherRevision, type Memory, newMemory } from "./memory/memory.ts";
import { CutShort } from "./render-meter.ts";
import { failed, isSilent, NOTHING, publish, unreadinessOf } from "./report.ts";
import { areSame, type Inputs, inputsOf, isRepeatable } from "./resync.ts";
import { startRun } from "./run.ts";
import { exportMetrics, sendSignals } from "./signals.ts";

/** After losing a race, the watch normally requeues the CR well before this. A resync would only lose again. */
const OUTDATED_RETRY_MS = 1_000;
const INSPECTION_TIMEOUT_MS = 2_000;
const DONE: Outcome = { result: "done" };

type LiveContext = Context & LiveRevision;

interface Occasion {
  /** Without it, another version's entry is the writer, and this one only observes. */
  mayWrite: boolean;
  isResync: boolean;
}

interface Known {
  readonly uid: string | undefined;
  memory: Memory;
  /** The id of the revision that last reconciled it. */
  revision?: string;
  /** The inputs of the last reconcile that wrote nothing. A resync with the same inputs is skipped. */
  settledOn?: Inputs;
  /** When its answers next change by the clock alone. */
  wakeAt?: number;
  /** The other Katalog that was last found to manage the CR. */
  rival?: string;
}

/** Reconciles the objects of one entry, by key. */
export class Reconciler {
  readonly #options: ReconcilerOptions;
  readonly #requeue: (key: string) => void;
  readonly #claims: KatalogClaims;
  readonly #expensive: ExpensiveRenders;
  readonly #departures: Departures;
  readonly #contexts = new WeakMap<LiveRevision, Record<"writing" | "observing", LiveContext>>();
  readonly #known = new Map<string, Known>();
  /** The keys that are being reconciled, each with whether the watch has reported a change to it since. */
  readonly #running = new Map<string, boolean>();
  #inspections = 0;

  constructor(options: ReconcilerOptions, requeue: (key: string) => void, slowQueue: SlowQueue) {
    this.#options = options;
    this.#requeue = requeue;
    this.#claims = new KatalogClaims(options.katalog, options.marks);
    this.#expensive = new ExpensiveRenders(slowQueue);
    this.#departures = new Departures(this.#context, this.#claims);
  }

  async reconcile(key: string, signal: AbortSignal, { mayWrite, isResync }: Occasion): Promise<Outcome> {
    const { store, cache } = this.#options;
    const cr = store.get(key);
    let isCutShort = false;
    try {
      if (!cr) {
        this.forget(key);
        return await this.#departures.reconcile(key, signal, mayWrite);
      }
      if (mayWrite && this.#isAnothers(cr)) return DONE;
      const live = this.#options.revisionFor(cr);
      if (!live) return DONE;
      return await this.#reconcileCr(this.#contextsOf(live)[mayWrite ? "writing" : "observing"], cr, signal, isResync);
    } catch (error) {
      isCutShort = error instanceof CutShort;
      return error instanceof CutShort ? error.outcome : this.#outcomeOf(key, error);
    } finally {
      // What the last whole reconcile read must go on being watched.
      if (!isCutShort) cache.endReads(key);
    }
  }

  async #reconcileCr(context: LiveContext, cr: KubeObject, signal: AbortSignal, isResync: boolean): Promise<Outcome> {
    const known = this.#knownOf(cr);
    if (known.revision && known.revision !== context.id) known.memory = forAnotherRevision(known.memory, context.clock);
    known.revision = context.id;
    const key = keyOf(cr.metadata);
    const meter = this.#expensive.meterFor(key, context.clock);
    const run = startRun(context, cr, known.memory, signal, { meter: meter.charge });
    const inputs = inputsOf(run);
    const { timeline } = run.world;
    // A timer doesn't follow a wall clock that is set forward.
    if (isResync && areSame(known.settledOn, inputs) && timeline.now < (known.wakeAt ?? Infinity)) return DONE;
    known.settledOn = undefined;

    this.#running.set(key, false);
    if (context.revision.manages && isPaused(cr)) {
      await holdPaused(run).finally(() => this.#finished(key, cr, run.writer.cr));
      if (context.revision.signals.metrics.length === 0) return DONE;
      await this.#expensive.attempt(run, { meter, inputs, isResync }, () => exportMetrics(run).then(() => NOTHING));
      return timeline.next ? { result: "requeue", afterMs: timeline.next - timeline.now } : DONE;
    }
    heedRequests(run);
    const report = await this.#expensive.attempt(run, { meter, inputs, isResync }, async () => {
      const work = endPause(run).then(() => cr.metadata.deletionTimestamp ? finalize(run) : converge(run));
      const report = await publish(run, await work.catch((error) => ({ ...NOTHING, ...failed(error) })));
      return answerRequests(run, await recordTimes(run, await sendSignals(run, report)));
    }).finally(() => this.#finished(key, cr, run.writer.cr));

    if (context.revision.manages && !isSilent(report.error)) {
      this.#options.onReconciled(run.writer.cr, context.id, unreadinessOf(run, report));
    }
    known.memory.lookups.mounts = run.lookups.mountsUsed;
    // A step of the status doesn't wait for the backoff of a child that keeps failing.
    if (report.error && report.recheckMs === 0) this.#requeue(key);
    known.wakeAt = timeline.next;
    const wakeMs = timeline.next && Math.max(1, timeline.next - context.clock.date().getTime());
    if (report.error instanceof CutShort) throw report.error;
    if (report.error) return this.#outcomeOf(key, masked(report.error, run.writer.mask), wakeMs);
    if (isRepeatable(run, report, inputs)) known.settledOn = inputs;
    const afterMs = soonest(report.recheckMs, report.hookRecheckMs, wakeMs);
    return afterMs === undefined ? DONE : { result: "requeue", afterMs };
  }

  #outcomeOf(key: string, error: unknown, latestMs?: number): Outcome {
    if (error instanceof Superseded) return DONE;
    return isOutdated(error) || this.#isGone(key, error)
      ? { result: "requeue", afterMs: OUTDATED_RETRY_MS, isBackoff: true }
      : { result: "retry", error, latestMs };
  }

  #finished(key: string, before: KubeObject, after: KubeObject): void {
    const cached = this.#options.store.get(key);
    if (after !== before && cached === after) this.#claims.note(after);
    const isChangedByOthers = this.#running.get(key) &&
      cached?.metadata.resourceVersion !== after.metadata.resourceVersion;
    this.#running.delete(key);
    if (isChangedByOthers) this.#requeue(key);
  }

  /** Why nothing is written for this entry, if another Katalog was here first. */
  get problem(): string | undefined {
    const { first } = this.#claims;
    return first !== undefined && this.#context.revision.manages
      ? this.#claims.explain(first, this.#options.kind().resource)
      : undefined;
  }

  /** To be told of every change that the watch reports. `cr` is undefined once it has gone. */
  noteClaim(key: string, cr: KubeObject | undefined): void {
    this.#departures.forget(key);
    if (cr) this.#claims.note(cr);
    else this.#claims.forget(key);
  }

  /**
   * Returns whether a reconcile under way takes charge of a change to its CR. The watch may report our own write before
   * the answer comes, and requeueing for that would skip the backoff of a reconcile that fails.
   */
  noteChange(key: string): boolean {
    if (this.#running.has(key)) this.#running.set(key, true);
    return this.#running.has(key);
  }

  /** Notes an object that is no longer in the cache. With a selector, it may have left the selection and still exist. */
  noteDeparture(cr: KubeObject): boolean {
    return this.#departures.note(cr);
  }

  /** Notes a child's deletion. A Job may be cleaned up before any reconcile has seen how it ended. */
  noteChildGone(key: string, child: KubeObject): void {
    const cr = this.#options.store.get(key);
    if (!cr) return;
    const reference = child.metadata.ownerReferences?.find((candidate) => refersTo(cr, candidate));
    const isOfThisCr = reference
      ? reference.uid === cr.metadata.uid
      : (child.metadata.creationTimestamp ?? "") > (cr.metadata.creationTimestamp ?? "");
    if (!isOfThisCr) return;
    const { children, jobs } = this.#knownOf(cr).memory;
    if (children.wasRemovedByUs(child)) return;
    const groupKind = groupKindOfObject(child);
    if (groupKind === JOB) jobs.noteGone(child);
    else children.note(childKey(groupKind, child.metadata), { wasDeleted: true });
  }

  /** It reads under a key of its own, and on a copy of what it would change, so a reconcile under way notices nothing. */
  async inspect(cr: KubeObject): Promise<Inspection> {
    const { cache, clock, revisionFor, newest } = this.#options;
    const known = this.#known.get(keyOf(cr.metadata));
    const memory = known && known.uid === cr.metadata.uid ? known.memory : newMemory(clock);
    const options = { key: `inspection ${this.#inspections++}`, meter: this.#expensive.meterForInspection(memory) };
    const copy = { ...memory, stored: { ...memory.stored } };
    const signal = AbortSignal.timeout(INSPECTION_TIMEOUT_MS);
    try {
      return await inspect(startRun(this.#contextsOf(revisionFor(cr) ?? newest).writing, cr, copy, signal, options));
    } finally {
      // The first call marks its reads as old, and the second drops them.
      cache.endReads(options.key);
      cache.endReads(options.key);
    }
  }

  /** What `live` would do to the CR. Only a worker that has the CR's key may ask. */
  async forecast(cr: KubeObject, live: LiveRevision, signal: AbortSignal, options: ForecastOptions): Promise<Forecast> {
    const { memory } = this.#knownOf(cr);
    const shown = { hookOutput: options.keepsHookResult ? memory.shown.hookOutput : undefined };
    const copy = { ...memory, stored: { ...memory.stored }, lookups: { ...memory.lookups }, shown };
    copy.answers = memory.answers.successes();
    const context = { ...this.#options, ...live, log: silentLogger, events: { record() {} } };
    // An expensive render is put off until the trial, where it holds up others once.
    const meter = options.isTrial ? undefined : this.#expensive.meterFor(keyOf(cr.metadata), context.clock).charge;
    try {
      return await forecast(startRun(context, cr, copy, signal, { meter }), options);
    } catch (error) {
      return failedForecast(error, options);
    }
  }

  isForeign(cr: KubeObject): boolean {
    return this.#claims.rivalFor(cr) !== undefined;
  }

  /** Drops what is remembered of an object, for when no reconcile will see that it has gone. */
  forget(key: string): void {
    this.#known.delete(key);
  }

  /** Makes each object's next reconcile a whole one, even if it is only a resync. */
  doubtAll(): void {
    for (const known of this.#known.values()) {
      known.settledOn = known.memory.stored.isRecordCurrent = undefined;
      this.#expensive.doubt(known.memory);
    }
  }

  /** After a change to a CRD, the server may accept what it refused. */
  retryRefusals(): void {
    for (const [key, { memory }] of this.#known) if (memory.refusals.clear()) this.#requeue(key);
  }

  /** For the newest revision. */
  get #context(): Context {
    return this.#contextsOf(this.#options.newest).writing;
  }

  #contextsOf(live: LiveRevision): Record<"writing" | "observing", LiveContext> {
    if (!this.#contexts.has(live)) {
      const { revision } = live;
      const writing = { ...this.#options, ...live, hooks: live.hooks && this.#expensive.wrap(live.hooks) };
      // An entry that leaves the writing to another version's leaves it the series too.
      const observed = { ...revision, manages: false, signals: revision.manages ? NO_SIGNALS : revision.signals };
      this.#contexts.set(live, { writing, observing: { ...writing, revision: observed } });
    }
    return this.#contexts.get(live)!;
  }

  #isAnothers(cr: KubeObject): boolean {
    const rival = this.#claims.rivalFor(cr);
    if (rival === undefined) return false;
    const { log, kind, onUnwrittenStatus } = this.#options;
    const key = keyOf(cr.metadata);
    const message = this.#claims.explain(rival, kind().resource);
    const known = this.#knownOf(cr);
    // The entry's health says it where all of them are another's.
    if (known.rival !== rival && !this.#claims.first) log.warn(message, { object: key });
    known.rival = rival;
    this.#options.onMeasured?.(cr, []);
    known.settledOn = known.memory.stored.state = undefined;
    onUnwrittenStatus(key, { reason: "ManagedElsewhere", message, stalled: true });
    return true;
  }

  /** A child or a namespace may have the CR's name, so the resource must match too. */
  #isGone(key: string, error: unknown): boolean {
    const resource = resourceName(this.#options.kind().resource);
    return hasCode(error, 404) && error.message.includes(`${resource} "${nameOfKey(key).name}" not found`);
  }

  #knownOf({ metadata }: KubeObject): Known {
    const known = this.#known.get(keyOf(metadata));
    if (known && known.uid === metadata.uid) return known;
    const fresh = { uid: metadata.uid, memory: newMemory(this.#options.clock) };
    this.#known.set(keyOf(metadata), fresh);
    return fresh;
  }
}

/** An error goes on to the log, the routes and middleware. Its causes and its stack would hold the secret too. */
function masked(error: unknown, mask: Mask): unknown {
  const message = mask.text(messageOf(error));
  return isSilent(error) || message === messageOf(error) ? error : new UserError(message);
}
