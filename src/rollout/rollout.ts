// Says which revision serves each CR of one kind. Every replica follows the state, and the one that writes moves it on.
import { Changes } from "../common/changes.ts";
import { messageOf } from "../common/errors.ts";
import { ControlLoop } from "../engine/control-loop.ts";
import type { Outcome } from "../engine/workers.ts";
import { hasCode } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { pinnedRevision, pinOf, revisionIn, revisionOfCr, type RolloutState, targetOf } from "../metadata/rollout.ts";
import type { Unreadiness } from "../reconcile/context.ts";
import type { Host } from "./host.ts";
import { Leader } from "./leader.ts";
import { LiveRevisions, type Serving, serving } from "./live-revisions.ts";
import { reportOf, type RolloutReport } from "./report.ts";
import { unpack } from "./revision-format.ts";
import { type RolloutStore, UNSTORED_RETRY_MS } from "./store.ts";

/** A step looks at every CR and may write the state, so mere progress causes one only this often. */
const PROGRESS_MS = 2_000;

/** One stretch of writing for the kind. Workers wait until it is open. */
interface Turn {
  readonly leader: Leader;
  isFresh: boolean;
  isOpen: boolean;
}

export class Rollout {
  readonly #host: Host;
  readonly #openStore: () => RolloutStore;
  readonly #revisions: LiveRevisions;
  readonly #loop: ControlLoop;
  readonly #opening = new Changes(() => {});
  readonly #reconciles = new Set<Promise<unknown>>();
  /** The keys of the CRs that were passed over, since their revision wasn't loaded. */
  readonly #unserved = new Set<string>();
  /** Set while the controller works. It aborts when no more work may start. */
  #term: AbortSignal | undefined;
  #turn: Turn | undefined;
  #opened: RolloutStore | undefined;
  #wasNewest = false;
  #error: string | undefined;
  #warned: string | undefined;
  #retriesAt = 0;
  #cancelTimer: (() => void) | undefined;

  /** `openStore` starts a watch, which an entry that only observes does without. */
  constructor(host: Host, openStore: () => RolloutStore) {
    const { own, clock, log, kind, others, startHooks } = host;
    this.#host = host;
    this.#openStore = openStore;
    this.#loop = new ControlLoop({ clock, log, failure: "Cannot go on with the rollout", pass: (s) => this.#pass(s) });
    this.#revisions = new LiveRevisions({
      own,
      load: async (stored, signal) => {
        const surroundings = { present: own.revision.entry, version: kind().resource.version, others: others() };
        return serving(await unpack(await this.#store.read(stored, signal), surroundings), startHooks, stored.id);
      },
      onChange: (all, dropped) => {
        host.onRevisions(all);
        // A reconcile under way may still call them.
        void Promise.allSettled(this.#reconciles).then(() =>
          Promise.allSettled(dropped.map(({ hooks }) => hooks?.close()))
        );
      },
    });
  }

  /** Follows the state until `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    if (!this.#host.own.revision.manages) return;
    this.#store.startedWith ??= this.#host.own;
    // In a wave each step has new figures to save, so a step for each save would never rest.
    this.#store.listen((isEcho) => this.wake(isEcho ? "soon" : "now"), signal);
    await this.#loop.run(signal);
    this.#cancelTimer?.();
    this.#revisions.keepOnly(new Set());
  }

  /** For when the controller begins to work, with the signal that ends that, and for when it has ended. */
  setTerm(term: AbortSignal | undefined): void {
    this.#term = term;
    this.#turn = undefined;
    this.wake();
  }

  wake(when: "now" | "soon" = "now"): void {
    if (when === "now") return this.#loop.wake();
    const { clock, own: { revision: { entry: { rollout } } } } = this.#host;
    // Only a step finds out when a timeout is due.
    this.#cancelTimer ??= clock.after(Math.min(PROGRESS_MS, rollout ? rollout.timeoutMs : Infinity), () => this.wake());
  }

  /** Undefined if its revision isn't loaded. A CR that is being deleted never has to wait for that. */
  revisionFor(cr: KubeObject): Serving | undefined {
    const { own } = this.#host;
    const state = this.#state;
    if (!state) return own;
    const pin = own.revision.entry.rollout ? pinOf(cr) : undefined;
    const running = this.#revisions.kept(state, this.#host.runs.revisionOf(cr));
    const id = running ?? this.#turn?.leader.recalledTo(cr) ?? (pin && pinnedRevision(state, cr)) ??
      revisionOfCr(state, cr);
    const [live, stable] = [this.#revisions.get(id), (pin ?? running) && this.#revisions.get(state.stable)];
    if (!live) return cr.metadata.deletionTimestamp ? own : undefined;
    return stable && id !== stable.id && id !== targetOf(state) ? this.#revisions.pinned(live, stable) : live;
  }

  /** Whether the state or the CR's revision is still being read. */
  isLoading(cr: KubeObject): boolean {
    if (!this.#host.isWriter() || this.#error) return false;
    return !this.#store.isRead || (!this.revisionFor(cr) && this.#revisions.faults.size === 0);
  }

  /** The number of the revision that a CR is on. */
  numberOf(cr: KubeObject): number | undefined {
    const state = this.#state;
    return state && revisionIn(state, revisionOfCr(state, cr)).number;
  }

  /** Wraps each reconcile that may write. */
  async around(
    key: string,
    isResync: boolean,
    signal: AbortSignal,
    reconcile: () => Promise<Outcome>,
  ): Promise<Outcome> {
    const { isWriter, crs } = this.#host;
    const isClear = () => !isWriter() || !!this.#turn?.isOpen;
    if (!isClear()) {
      this.wake();
      await this.#opening.until(isClear, AbortSignal.any([signal, this.#term!]));
      signal.throwIfAborted();
      // The next term queues every CR.
      if (!isClear()) return { result: "deferred" };
    }
    const leader = this.#turn?.leader;
    const work = async () => {
      const cr = crs.get(key);
      const live = cr && this.revisionFor(cr);
      if (live) leader?.noteStart(cr, live.id);
      else if (cr) this.#unserved.add(key);
      const outcome = await reconcile().catch((error): Outcome => ({ result: "retry", error }));
      if (outcome.result !== "deferred") await leader?.afterReconcile(key, { ranOn: live?.id, isResync }, signal);
      return outcome;
    };
    const done = work();
    this.#reconciles.add(done);
    return await done.finally(() => this.#reconciles.delete(done));
  }

  noteStanding(cr: KubeObject, revision: string, unreadiness: Unreadiness | undefined): void {
    this.#turn?.leader.noteStanding(cr, revision, unreadiness);
  }

  noteChange(before: KubeObject | undefined, after: KubeObject | undefined): void {
    this.#turn?.leader.noteChange(before, after);
  }

  /** Whether the state has yet to be read, or written for the first time. */
  get isUnknown(): boolean {
    return this.#host.isWriter() && !this.#store.state && !this.#error;
  }

  get hookProblem(): string | undefined {
    return this.#revisions.all.map(({ hooks }) => hooks?.problem?.()).find(Boolean);
  }

  /** Why some CRs aren't being served, or the rollout can't be stored. */
  get problem(): string | undefined {
    const state = this.#state;
    if (this.#error || !state) return this.#error;
    const needed = new Set([targetOf(state), ...state.placements.values()]);
    const [id, why] = this.#revisions.faults.entries().find(([id]) => needed.has(id)) ?? [];
    return id &&
      `Cannot load revision ${revisionIn(state, id).number}, so nothing is written for the CRs on it: ${why}`;
  }

  report(): RolloutReport | undefined {
    const state = this.#state;
    return state && { ...reportOf(state), problem: this.problem ?? this.#store.whyUnstored };
  }

  get #store(): RolloutStore {
    return this.#opened ??= this.#openStore();
  }

  get #state(): RolloutState | undefined {
    return this.#host.isWriter() ? this.#store.state : undefined;
  }

  async #pass(stop: AbortSignal): Promise<number | undefined> {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    const term = this.#term;
    const signal = AbortSignal.any([stop, term ?? stop]);
    try {
      const dueMs = await this.#host.asWriter((mayWrite) => {
        if (mayWrite && term && !term.aborted && this.#host.isWriter()) return this.#lead(signal);
        this.#turn = undefined;
        return this.#standBy(stop).then(() => Infinity);
      });
      this.#error = undefined;
      const isLacking = this.#revisions.faults.size > 0 || (this.#turn && this.#store.whyUnstored);
      return Math.min(dueMs, isLacking ? UNSTORED_RETRY_MS : Infinity);
    } catch (error) {
      if (signal.aborted) return undefined;
      if (!hasCode(error, 409)) this.#error = `Cannot go on with the rollout: ${messageOf(error)}`;
      throw error;
    } finally {
      this.#opening.announce();
      this.#host.changes.announce();
    }
  }

  async #standBy(signal: AbortSignal): Promise<void> {
    await this.#follow(signal);
    const { own, isReplica } = this.#host;
    const state = this.#state;
    if (state?.rollCall && state.newest === own.id && isReplica()) await this.#store.answerRollCall(signal);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    const { own, clock, crs, requeue } = this.#host;
    const state = this.#state;
    if (!state) return this.#revisions.keepOnly(new Set());
    this.#wasNewest ||= state.newest === own.id;
    const retries = clock.now() >= this.#retriesAt;
    if (retries) this.#retriesAt = clock.now() + UNSTORED_RETRY_MS;
    await this.#revisions.follow(state, signal, retries);
    for (const key of this.#unserved) {
      const cr = crs.get(key);
      if ((!cr || this.revisionFor(cr)) && this.#unserved.delete(key) && cr) requeue(key);
    }
  }

  async #lead(signal: AbortSignal): Promise<number> {
    const [host, store] = [this.#host, this.#store];
    const isSuperseded = () => this.#wasNewest && store.state?.newest !== host.own.id;
    const turn = this.#turn ??= {
      leader: new Leader({ host, store, revisions: this.#revisions, isSuperseded, wake: (when) => this.wake(when) }),
      isFresh: false,
      isOpen: false,
    };
    if (!turn.isFresh || store.isInDoubt) await store.refresh(signal);
    await this.#follow(signal);
    // A write that fails may have landed all the same.
    turn.isFresh = false;
    try {
      if (this.#revisions.all.some(({ revision }) => revision.operations.length > 0)) await host.runs.load(signal);
      const dueMs = await turn.leader.step(signal);
      turn.isFresh = true;
      await this.#follow(signal);
      this.#warnIfUnstored();
      return dueMs;
    } finally {
      // While the state can't be written, the CRs are served as it stands.
      turn.isOpen ||= !!store.state;
      turn.leader.requeueOutdated();
    }
  }

  #warnIfUnstored(): void {
    const why = this.#store.whyUnstored;
    if (why && why !== this.#warned && this.#host.own.revision.entry.rollout) this.#host.log.warn(why);
    this.#warned = why;
  }
}
