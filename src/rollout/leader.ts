// Drives one kind's rollout while this replica writes for it.
import { mayGrant } from "../compile/needs.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { conditionOf } from "../metadata/conditions.ts";
import { isPaused } from "../metadata/requests.ts";
import {
  crIdOf,
  PIN_ANNOTATION,
  pinnable,
  pinnedRevision,
  pinOf,
  revisionIn,
  revisionOfCr,
  type RolloutState,
  type StoredRevision,
  targetOf,
} from "../metadata/rollout.ts";
import type { Unreadiness } from "../reconcile/context.ts";
import { takesStatus } from "../render/status.ts";
import { advance, type Step } from "./advance.ts";
import { newsOf } from "./events.ts";
import type { Member } from "./fleet.ts";
import { firstState, withNewest } from "./history.ts";
import type { Host } from "./host.ts";
import { isTransient, type LiveRevisions } from "./live-revisions.ts";
import { Observations, unreadinessIn } from "./observations.ts";
import { Precedence } from "./precedence.ts";
import { hasSchemaOf, pack } from "./revision-format.ts";
import type { RolloutStore } from "./store.ts";

/** Without a standing, a CR would hold up its wave for ever. */
const NO_RESULT: Unreadiness = {
  reason: "NotReconciled",
  message: "No reconcile has come to an end: its writes meet conflicts, or middleware skips it",
  isStalled: false,
};

interface Reconciled {
  /** The id of the revision, if that is loaded. */
  ranOn: string | undefined;
  isResync: boolean;
}

interface LeaderOptions {
  host: Host;
  store: RolloutStore;
  revisions: LiveRevisions;
  /** Whether this replica has seen its own revision give way to another. */
  isSuperseded(): boolean;
  /** Asks for a step: at once, or in a moment where only the figures have changed. */
  wake(when: "now" | "soon"): void;
}

export class Leader {
  readonly #options: LeaderOptions;
  readonly #observations = new Observations();
  readonly #precedence: Precedence;
  #contents: StoredRevision["contents"];
  #awaited = new Map<string, "reconciled" | "ready">();
  #toTry = new Set<string>();
  /** The keys of the CRs that the last step left behind for their runs. */
  #operating = new Set<string>();
  /** By CR id, the revisions of those that are being taken out of a wave, until the state says so. */
  #recalled: ReadonlyMap<string, string> = new Map();
  /** The state before a save that failed. It may have landed all the same, and its news must not be lost. */
  #untold: RolloutState | undefined;

  constructor(options: LeaderOptions) {
    this.#options = options;
    this.#precedence = new Precedence(options.host, options.store);
  }

  recalledTo(cr: KubeObject): string | undefined {
    return this.#recalled.size > 0 ? this.#recalled.get(crIdOf(cr)) : undefined;
  }

  /** Takes the rollout as far as it can go now. Gives the ms until a timeout or a soak ends. */
  async step(signal: AbortSignal): Promise<number> {
    const { host, store, revisions } = this.#options;
    const { own, clock, crs, client } = host;
    const wait = this.#precedence.waitFor(this.#options.isSuperseded());
    const isOutdated = !!wait;
    const contents = this.#contents = isOutdated ? undefined : this.#contents ?? await this.#ownContents(signal);

    const before = store.state;
    const { entry } = own.revision;
    const now = clock.date().getTime();
    const createdAt = new Date(now).toISOString();
    const grants = mayGrant(own.revision) || undefined;
    const arrival = { id: own.id, entry: entry.name, version: host.katalogVersion, createdAt, grants, contents };
    const state = !before ? firstState(store.identity, arrival) : isOutdated ? before : withNewest(before, arrival);
    const members = [...crs.values()].map((cr) => this.#memberOf(cr, state));
    this.#operating = new Set(members.filter(({ hold }) => hold === "operating").map(({ key }) => key));
    const lost = new Set(revisions.faults.keys());
    const step = advance(state, members, { settings: entry.rollout, now, isOutdated, lost });

    this.#expect(state, step);
    this.#untold ??= before;
    await store.save({ ...step.state, rollCall: wait?.asks }, client, signal).finally(() => this.#recalled = new Map());
    this.#tell(this.#untold, step.state);
    this.#untold = undefined;
    return Math.min(step.dueAt - clock.date().getTime(), wait?.dueMs ?? Infinity);
  }

  /** What is stored already is used again, though the files may differ in their comments. */
  async #ownContents(signal: AbortSignal): Promise<StoredRevision["contents"]> {
    const { host: { own, kind, others }, store } = this.#options;
    const stored = store.state?.revisions.find(({ id }) => id === own.id);
    const bytes = stored && await store.read(stored, signal).catch((error) => {
      if (signal.aborted || isTransient(error)) throw error;
    });
    const { version } = kind().resource;
    const isCurrent = bytes && hasSchemaOf(bytes, own.revision.entry, version);
    return store.secrets.add(isCurrent ? bytes : pack(own, version, others().map(({ entry }) => entry)));
  }

  #memberOf(cr: KubeObject, state: RolloutState): Member {
    const { host } = this.#options;
    const { labels, annotations, generation = 1 } = cr.metadata;
    const isNew = takesStatus(host.kind()) && !annotations?.[host.marks.stateAnnotation] && !conditionOf(cr, "Ready");
    const pin = this.#runOf(cr, state) ?? (host.own.revision.entry.rollout ? pinnedRevision(state, cr) : undefined);
    const about = {
      id: crIdOf(cr),
      key: keyOf(cr.metadata),
      labels,
      isNew,
      isEdited: generation > 1,
      pin,
      hold: this.#holdOf(cr, state),
    };
    return { ...about, ...this.#observations.of(cr) };
  }

  /** The revision that its run of an operation began with, and has to end on. */
  #runOf(cr: KubeObject, state: RolloutState): string | undefined {
    return this.#options.revisions.kept(state, this.#options.host.runs.revisionOf(cr));
  }

  #holdOf(cr: KubeObject, state: RolloutState): Member["hold"] {
    if (cr.metadata.deletionTimestamp || this.#options.host.isForeign(cr)) return "leaving";
    if (isPaused(cr) || pinOf(cr)) return isPaused(cr) ? "paused" : "pinned";
    // A run on the target is part of what its wave is judged by.
    return (this.#runOf(cr, state) ?? targetOf(state)) !== targetOf(state) ? "operating" : undefined;
  }

  /** Comes before the step is saved, since workers may see it from then on. */
  #expect(before: RolloutState, { state: after, awaited, toTry }: Step): void {
    this.#awaited = new Map(awaited);
    this.#toTry = new Set(toTry);
    const recalled = new Map<string, string>();
    for (const cr of this.#options.host.crs.values()) {
      const [id, from, to] = [crIdOf(cr), revisionOfCr(before, cr), revisionOfCr(after, cr)];
      if (from === to) continue;
      if (to === this.#observations.of(cr).untouchedOn) recalled.set(id, to);
      this.#observations.noteUntouched(cr, after.moved.has(id) ? from : undefined);
    }
    this.#recalled = recalled;
  }

  #tell(before: RolloutState | undefined, after: RolloutState): void {
    const { host: { log, events, crs }, store: { object } } = this.#options;
    for (const { cr: key, ...event } of newsOf(before, after)) {
      log[event.type === "Normal" ? "info" : "warn"](event.note, { reason: event.reason });
      for (const about of [object, key && crs.get(key)]) {
        if (about) events.record(about, { ...event, action: "Rollout" });
      }
    }
  }

  /** Queues the CRs whose last reconcile no longer answers for them. Those that have had none are queued already. */
  requeueOutdated(): void {
    const { host, store: { state } } = this.#options;
    if (!state) return;
    for (const cr of host.crs.values()) {
      const { standing } = this.#observations.of(cr);
      const key = keyOf(cr.metadata);
      if (!standing || host.isForeign(cr) || isPaused(cr)) continue;
      if (this.#lacksForecast(cr, state)) host.requeue(key);
      else if (standing.revision !== revisionOfCr(state, cr)) {
        host.requeue(key, this.#awaited.has(key) || pinOf(cr) ? "change" : "resync");
      }
    }
  }

  #isBehind(cr: KubeObject, state: RolloutState): boolean {
    const target = targetOf(state);
    return revisionOfCr(state, cr) !== target && !this.#holdOf(cr, state) && !!this.#options.revisions.get(target);
  }

  #lacksForecast(cr: KubeObject, state: RolloutState): boolean {
    return this.#isBehind(cr, state) &&
      (this.#observations.of(cr).forecast?.revision !== targetOf(state) || this.#toTry.has(keyOf(cr.metadata)));
  }

  /** A worker is about to reconcile `cr` on this revision. */
  noteStart(cr: KubeObject, revision: string): void {
    if (this.#observations.of(cr).untouchedOn !== revision) this.#observations.noteUntouched(cr, undefined);
  }

  noteStanding(cr: KubeObject, revision: string, unreadiness: Unreadiness | undefined): void {
    const { host, store: { state }, revisions, wake } = this.#options;
    if (host.crs.get(keyOf(cr.metadata))?.metadata.uid !== cr.metadata.uid) return;
    const before = this.#observations.of(cr).standing;
    this.#observations.noteStanding(cr, revision, unreadiness, host.clock.date().getTime());
    if (!state) return;
    const pin = host.own.revision.entry.rollout && pinOf(cr);
    if (pin && !pinnedRevision(state, cr)) this.#warnOfPin(cr, state);
    const due = revisions.get(this.recalledTo(cr) ?? revisionOfCr(state, cr));
    if (due && due.id !== revision && !pin && !this.#runOf(cr, state)) host.requeue(keyOf(cr.metadata));
    const isDone = state.progress?.phase === "complete" && (revision === targetOf(state) || !!pin);
    if (isDone || isSame(before, this.#observations.of(cr).standing)) return;
    wake(unreadiness?.isStalled && state.watched.has(crIdOf(cr)) && !state.attempt?.halt ? "now" : "soon");
  }

  #warnOfPin(cr: KubeObject, state: RolloutState): void {
    const stored = pinnable(state, cr).map(({ number }) => number).join(", ");
    const note =
      `${PIN_ANNOTATION} names none of the revisions that it can be pinned to (${stored}), so it stays on revision ` +
      revisionIn(state, revisionOfCr(state, cr)).number;
    this.#options.host.events.record(cr, {
      type: "Warning",
      reason: "UnknownRevision",
      action: "Rollout",
      note,
      once: true,
    });
  }

  /** Runs in the worker, after the reconcile, so that a forecast has the hook's last result and never overlaps a write. */
  async afterReconcile(key: string, { ranOn, isResync }: Reconciled, signal: AbortSignal): Promise<void> {
    const { host, store: { state } } = this.#options;
    const cr = host.crs.get(key);
    if (!cr || !state) return;
    if ((this.#holdOf(cr, state) === "operating") !== this.#operating.has(key)) this.#options.wake("now");
    const isInWave = ranOn === revisionOfCr(state, cr) && state.moved.has(crIdOf(cr)) && !this.#holdOf(cr, state);
    if (isInWave && this.#observations.of(cr).standing?.revision !== ranOn) this.noteStanding(cr, ranOn, NO_RESULT);
    if (this.#isBehind(cr, state) && (!isResync || this.#lacksForecast(cr, state))) {
      await this.#forecast(cr, state, signal);
    }
    const { standing } = this.#observations.of(cr);
    const isSettled = this.#awaited.get(key) !== "ready" || !standing?.problem || standing.isExcused;
    if (standing?.revision === revisionOfCr(this.#options.store.state!, cr) && isSettled) this.#settle(key);
  }

  async #forecast(cr: KubeObject, state: RolloutState, signal: AbortSignal): Promise<void> {
    const { host, revisions, wake } = this.#options;
    const [present, target] = [revisionOfCr(state, cr), revisions.get(targetOf(state))!];
    // Its revision can't be loaded, or middleware has skipped it.
    if (this.#observations.of(cr).standing?.revision !== present) this.noteStanding(cr, present, unreadinessIn(cr));
    const { standing, forecast: last } = this.#observations.of(cr);
    if (last?.revision === target.id && last.trial === "done") return;
    const isTrial = this.#toTry.has(keyOf(cr.metadata));
    const forecast = await host.forecast(cr, target, signal, {
      isReady: !standing?.problem,
      isTrial,
      keepsHookResult: revisions.get(present)?.hookDigest === target.hookDigest,
    });
    if (isTrial) this.#toTry.delete(keyOf(cr.metadata));
    if (!host.crs.get(keyOf(cr.metadata))) return;
    this.#observations.noteForecast(cr, target.id, forecast);
    if (!isSame(last, this.#observations.of(cr).forecast)) wake("soon");
  }

  /** To be told of every change that the watch reports. */
  noteChange(before: KubeObject | undefined, after: KubeObject | undefined): void {
    const { store: { state }, wake } = this.#options;
    if (before && before.metadata.uid !== after?.metadata.uid) this.#observations.forget(before);
    if (!state) return;
    const [was, is] = [before, after].map((cr) => cr && `${this.#holdOf(cr, state)} ${pinOf(cr)}`);
    if (was === is) return;
    const cr = (after ?? before)!;
    if (pinOf(cr) || (after && before && !after.metadata.deletionTimestamp)) wake("now");
    else if (state.placements.has(crIdOf(cr)) || state.moved.has(crIdOf(cr))) wake("soon");
    this.#settle(keyOf(cr.metadata));
  }

  #settle(key: string): void {
    if (this.#awaited.delete(key) && this.#awaited.size === 0) this.#options.wake("now");
  }
}

function isSame(a: object | undefined, b: object | undefined): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}
