import { messageOf, UserError } from "../common/errors.ts";
import type { SlowQueue } from "../engine/slow-lane.ts";
import type { Outcome } from "../engine/workers.ts";
import { hasCode } from "../kube/errors.ts";
import { keyOf, type KubeObject, nameOfKey, resourceName } from "../kube/objects.ts";
import { selectorOfName } from "../kube/paths.ts";
import { foreignFinalizers } from "../metadata/finalizers.ts";
import { recordOf } from "../metadata/job-records.ts";
import { groupKindOfObject, JOB } from "../metadata/marks.ts";
import { refersTo } from "../metadata/references.ts";
import { withClaim } from "../metadata/state.ts";
import { childKey } from "../render/candidates.ts";
import { type Basis, basisOf, isRepeatable, isSameBasis } from "./basis.ts";
import type { Context, LiveRevision, ReconcilerOptions } from "./context.ts";
import { converge, Reported, reportFailure } from "./converge.ts";
import { ExpensiveRenders } from "./expensive-renders.ts";
import { FailureMessages } from "./failure-messages.ts";
import { finalize } from "./finalize.ts";
import { type ChildStanding, inspect } from "./inspect.ts";
import { KatalogClaims } from "./katalog-claims.ts";
import type { Memory } from "./memory.ts";
import { CutShort, MeteredPass } from "./metered-pass.ts";
import { Pass } from "./pass.ts";
import { isOutdated } from "./refusals.ts";
import { revokeAll } from "./revoke.ts";
import { sweep } from "./sweep.ts";

/** After losing a race, the watch normally requeues the CR well before this. A resync would only lose again. */
const OUTDATED_RETRY_MS = 1_000;
const INSPECTION_TIMEOUT_MS = 2_000;

interface Occasion {
  /** Without it, another version's entry is the writer, and this one only observes. */
  mayWrite: boolean;
  isResync: boolean;
}

/** Reconciles the objects of one entry, by key. */
export class Reconciler {
  readonly #options: ReconcilerOptions;
  readonly #contexts = new WeakMap<LiveRevision, { writing: Context; observing: Context }>();
  readonly #failureMessages = new FailureMessages();
  readonly #memories = new Map<string, { uid: string | undefined; memory: Memory }>();
  readonly #claims: KatalogClaims;
  readonly #expensive: ExpensiveRenders;
  readonly #departed = new Set<string>();
  /** CRs that exist outside the selection, so that a change to one of their children costs no request. */
  readonly #unselected = new Set<string>();
  /** The keys that are in a pass, each with whether the watch has reported a change to it since. */
  readonly #inPass = new Map<string, boolean>();
  readonly #requeue: (key: string) => void;
  #inspections = 0;

  constructor(options: ReconcilerOptions, requeue: (key: string) => void, slowQueue: SlowQueue) {
    this.#expensive = new ExpensiveRenders(slowQueue);
    this.#options = options;
    this.#claims = new KatalogClaims(options.katalog, options.marks);
    this.#requeue = requeue;
  }

  async reconcile(key: string, signal: AbortSignal, { mayWrite, isResync }: Occasion): Promise<Outcome> {
    const cr = this.#context.store.get(key);
    const isDeparted = this.#departed.delete(key) && !cr;
    let isCutShort = false;
    try {
      if (cr && mayWrite && this.#isAnothers(cr)) return { result: "done" };
      if (cr) {
        return await this.#runPass(this.#contextsFor(cr)[mayWrite ? "writing" : "observing"], cr, signal, isResync);
      }
      this.#memories.delete(key);
      if (isDeparted && mayWrite) await this.#release(key, signal);
      const maySweep = mayWrite && !this.#claims.first;
      const exists = maySweep && await sweep(this.#context, key, this.#unselected.has(key), signal);
      if (exists && this.#isSelective) this.#unselected.add(key);
      else this.#unselected.delete(key);
      return { result: "done" };
    } catch (thrown) {
      if (thrown instanceof CutShort) {
        isCutShort = true;
        return thrown.outcome;
      }
      const error = thrown instanceof Reported ? thrown.cause : thrown;
      if (isDeparted) this.#departed.add(key);
      return isOutdated(error) || this.#isGone(key, error)
        ? { result: "requeue", afterMs: OUTDATED_RETRY_MS, isBackoff: true }
        : { result: "retry", error };
    } finally {
      // What the last whole pass read must go on being watched.
      if (!isCutShort) this.#context.cache.endPass(key);
    }
  }

  /** Why nothing is written for this entry, if another Katalog was here first. */
  get problem(): string | undefined {
    const { first } = this.#claims;
    return first !== undefined && this.#context.revision.manages
      ? this.#claims.explain(first, this.#context.kind().resource)
      : undefined;
  }

  /** To be told of every change that the watch reports. `cr` is undefined once it has gone. */
  noteClaim(key: string, cr: KubeObject | undefined): void {
    this.#unselected.delete(key);
    if (cr) this.#claims.note(cr);
    else this.#claims.forget(key);
  }

  /**
   * Returns whether a pass under way takes charge of a change to its CR. The watch may report the pass's own write
   * before the answer comes, and requeueing for that would skip the backoff of a pass that fails.
   */
  noteChange(key: string): boolean {
    if (this.#inPass.has(key)) this.#inPass.set(key, true);
    return this.#inPass.has(key);
  }

  /** It reads under a key of its own and on a copy of the memory, so a pass under way notices nothing. */
  async inspect(cr: KubeObject): Promise<ChildStanding[]> {
    const known = this.#memories.get(keyOf(cr.metadata));
    const memory = { ...known?.uid === cr.metadata.uid && known?.memory };
    const reader = `inspection ${this.#inspections++}`;
    const pass = new Pass(this.#context, cr, memory, AbortSignal.timeout(INSPECTION_TIMEOUT_MS), reader);
    if (known) this.#expensive.spare(pass, known.memory);
    try {
      return await inspect(pass);
    } finally {
      // The first call marks its reads as old, and the second drops them.
      this.#context.cache.endPass(reader);
      this.#context.cache.endPass(reader);
    }
  }

  /** Drops what is remembered of an object, for when no pass will see that it has gone. */
  forget(key: string): void {
    this.#memories.delete(key);
  }

  /** Makes each object's next pass a whole one, even if it is only a resync. */
  doubtAll(): void {
    for (const { memory } of this.#memories.values()) {
      memory.basis &&= undefined;
      this.#expensive.doubt(memory);
    }
  }

  /** After a change to a CRD, the server may accept what it refused. */
  retryRefusals(): void {
    for (const [key, { memory }] of this.#memories) {
      if (memory.refusals?.size || memory.statusSent) this.#requeue(key);
      memory.refusals = memory.statusSent = undefined;
    }
  }

  /** Notes an object that is no longer in the cache. With a selector, it may have left the selection and still exist. */
  noteDeparture(cr: KubeObject): boolean {
    const needsRelease = this.#isSelective && this.#context.revision.manages && this.#holds(cr);
    if (needsRelease) this.#departed.add(keyOf(cr.metadata));
    return needsRelease;
  }

  /** Notes a child's deletion. A Job may be cleaned up before any pass has seen how it ended. */
  noteChildGone(key: string, child: KubeObject): void {
    const cr = this.#context.store.get(key);
    if (!cr) return;
    const reference = child.metadata.ownerReferences?.find((candidate) => refersTo(cr, candidate));
    const isOfThisCr = reference
      ? reference.uid === cr.metadata.uid
      : (child.metadata.creationTimestamp ?? "") > (cr.metadata.creationTimestamp ?? "");
    if (!isOfThisCr) return;
    const memory = this.#memoryOf(cr);
    if (memory.removed?.delete(child.metadata.uid)) return;
    const groupKind = groupKindOfObject(child);
    if (groupKind === JOB) (memory.goneJobs ??= new Map()).set(keyOf(child.metadata), recordOf(child));
    else (memory.deleted ??= new Set()).add(childKey(groupKind, child.metadata));
  }

  get #context(): Context {
    return this.#contextsFor(undefined).writing;
  }

  #contextsFor(cr: KubeObject | undefined): { writing: Context; observing: Context } {
    const live = this.#options.revisionFor(cr);
    if (!this.#contexts.has(live)) {
      const { revision } = live;
      const hooks = live.hooks && this.#expensive.wrap(live.hooks);
      const writing = { ...this.#options, revision, hooks, failureMessages: this.#failureMessages };
      this.#contexts.set(live, { writing, observing: { ...writing, revision: { ...revision, manages: false } } });
    }
    return this.#contexts.get(live)!;
  }

  get #isSelective(): boolean {
    const { labelSelector, fieldSelector } = this.#context.revision.entry;
    return !!(labelSelector || fieldSelector);
  }

  #holds(cr: KubeObject): boolean {
    return this.#claims.isHeld(cr, this.#context.revision.entry.finalizers);
  }

  #isAnothers(cr: KubeObject): boolean {
    const rival = this.#claims.rivalFor(cr);
    if (rival === undefined) return false;
    const key = keyOf(cr.metadata);
    const message = this.#claims.explain(rival, this.#context.kind().resource);
    const memory = this.#memoryOf(cr);
    // The entry's health says it where all of them are another's.
    if (memory.rival !== rival && !this.#claims.first) this.#context.log.warn(message, { object: key });
    Object.assign(memory, { rival, basis: undefined, state: undefined });
    this.#context.onUnwrittenStatus(key, { reason: "ManagedElsewhere", message, stalled: true });
    return true;
  }

  async #runPass(context: Context, cr: KubeObject, signal: AbortSignal, isResync: boolean): Promise<Outcome> {
    const pass = new MeteredPass(context, cr, this.#memoryOf(cr), signal);
    const basis = basisOf(pass);
    if (isResync && isSameBasis(pass.memory.basis, basis)) return { result: "done" };
    pass.memory.basis = undefined;
    this.#inPass.set(pass.key, false);
    try {
      await this.#expensive.run(pass, basis, isResync, () => this.#work(pass, basis));
    } catch (error) {
      // It goes on to the log, the routes and middleware. Its causes and its stack would hold the secret too.
      const message = pass.mask.text(messageOf(error));
      const isTold = !(error instanceof CutShort || isOutdated(error instanceof Reported ? error.cause : error));
      throw isTold && message !== messageOf(error) ? new UserError(message) : error;
    } finally {
      if (pass.cr !== cr && this.#context.store.get(pass.key) === pass.cr) this.#claims.note(pass.cr);
      const latest = this.#context.store.get(pass.key)?.metadata.resourceVersion;
      if (this.#inPass.get(pass.key) && latest !== pass.cr.metadata.resourceVersion) this.#requeue(pass.key);
      this.#inPass.delete(pass.key);
    }
    return pass.requeueAfterMs === undefined ? { result: "done" } : { result: "requeue", afterMs: pass.requeueAfterMs };
  }

  /** Gives the error that ended the pass, if it has been reported and isn't worth a retry. */
  async #work(pass: MeteredPass, basis: Basis): Promise<unknown> {
    try {
      if (!pass.cr.metadata.deletionTimestamp) await converge(pass);
      else if (pass.context.revision.manages) await finalize(pass);
      if (!pass.cutShort && isRepeatable(pass, basis)) pass.memory.basis = basis;
    } catch (error) {
      if (pass.cutShort || await reportFailure(pass, error)) throw error;
      return error;
    }
  }

  /** A child or a namespace may have the CR's name, so the resource must match too. */
  #isGone(key: string, error: unknown): boolean {
    const resource = resourceName(this.#context.kind().resource);
    return hasCode(error, 404) && error.message.includes(`${resource} "${nameOfKey(key).name}" not found`);
  }

  #memoryOf({ metadata }: KubeObject): Memory {
    const known = this.#memories.get(keyOf(metadata));
    if (known && known.uid === metadata.uid) return known.memory;
    const memory = {};
    this.#memories.set(keyOf(metadata), { uid: metadata.uid, memory });
    return memory;
  }

  /** A CR that left the selection keeps its children, but nothing would ever remove our finalizer, claim or grants. */
  async #release(key: string, signal: AbortSignal): Promise<void> {
    const { client, marks, revision, log } = this.#context;
    const { resource } = this.#context.kind();
    const cr = await client.get(resource, nameOfKey(key), { signal });
    if (!cr || !this.#holds(cr) || await this.#isSelected(cr, signal)) return;
    await revokeAll(new Pass(this.#context, cr, {}, signal));
    const finalizers = foreignFinalizers(cr, marks, revision.entry.finalizers);
    const annotations = withClaim(cr, marks, undefined);
    const patch = { metadata: { resourceVersion: cr.metadata.resourceVersion, finalizers, annotations } };
    await client.patch(resource, cr.metadata, patch, { fieldManager: marks.manager, signal });
    log.info("It left the selection, so it keeps its children and loses the finalizer", { object: key });
  }

  /** Asks the server, because the cache may not yet show that the CR has come back. */
  async #isSelected({ metadata: { name, namespace } }: KubeObject, signal: AbortSignal): Promise<boolean> {
    const { client, revision: { entry } } = this.#context;
    const fieldSelector = [selectorOfName(name), entry.fieldSelector].filter(Boolean).join(",");
    const selection = { namespace, labelSelector: entry.labelSelector, fieldSelector, signal };
    return (await client.list(this.#context.kind().resource, selection)).items.length > 0;
  }
}
