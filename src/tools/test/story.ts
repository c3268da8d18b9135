// One CR through the situations of a case, in order. Between two of them, it is reconciled whenever its timer is due.
import { formatTime } from "../../common/calendar.ts";
import { UserError } from "../../common/errors.ts";
import { asObject, jsonEqual, type JsonObject, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import { withCommas } from "../../common/numbers.ts";
import type { Compiled } from "../../compile/revision.ts";
import { Stall } from "../../expression/errors.ts";
import { Timeline } from "../../expression/timeline.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { conditionsOf } from "../../metadata/conditions.ts";
import { OPERATE_ANNOTATION } from "../../metadata/operate.ts";
import { isPaused } from "../../metadata/requests.ts";
import { isGone, netChanges, netResults, type Result } from "../../reconcile/change.ts";
import type { Facts } from "../../reconcile/decide/facts.ts";
import { summarise, type Summary } from "../../reconcile/decide/summary.ts";
import { operationsInStatus } from "../../reconcile/operations/summary.ts";
import type { Desired } from "../../render/desired.ts";
import type { NewEvent } from "../../render/events.ts";
import { OfflineCluster } from "../../render/offline.ts";
import { PAUSED, pausedMessage } from "../../render/paused.ts";
import { runPipeline } from "../../render/pipeline.ts";
import { blockerOfStall } from "../../render/progress.ts";
import { pausedCondition } from "../../render/status.ts";
import { SchemaRefusal } from "../../render/stored.ts";
import { answering, cleanupCallsOf } from "./calls.ts";
import { FakeCluster, type Moment } from "./fake-cluster.ts";
import { FakeOperations } from "./fake-operations.ts";
import { asRotated } from "./fake-secrets.ts";
import { manifestsOf, metricsIn, NO_OUTCOME, type Outcome, outcomeOf } from "./outcome.ts";
import { type Rest, stepUntilRest, withStatus } from "./steps.ts";
import type { Situation } from "./suite.ts";

/** A situation, with the Katalog that it is in. */
export interface Scene extends Situation {
  readonly compiled: Compiled;
  /** Every child is ready as soon as it is written. */
  readonly allReady?: boolean;
}

const UID = "00000000-0000-0000-0000-000000000000";
const MOST_WAKES = 2000;

export class Story {
  readonly #cluster = new FakeCluster();
  readonly #operations = new FakeOperations(this.#cluster);
  readonly #createdAt: string;
  #generation = 1;
  /** The last that the API server stored. */
  #scene: Scene | undefined;
  #accepted: KubeObject | undefined;
  #status: JsonObject | undefined;
  #rest: Rest | undefined;
  #blockers: Summary["blockers"] | undefined;
  #wakeAt: number | undefined;
  #deletedAt: number | undefined;
  /** What has happened since the last outcome. */
  #results: (readonly Result[])[] = [];
  #events: NewEvent[] = [];
  /** A `once` child has no manifest once it exists. */
  #made = new Map<string, Desired>();

  constructor(createdAt: number) {
    this.#createdAt = formatTime(createdAt);
  }

  /** Lets the time pass until the scene's, stores its CR and reconciles that. */
  play(scene: Scene): Outcome {
    if (this.#deletedAt !== undefined) {
      throw new UserError(`No step can follow, since deleteWhen deleted the CR at ${formatTime(this.#deletedAt)}`);
    }
    [this.#results, this.#events, this.#made] = [[], [], new Map()];
    this.#waitUntil(scene.now);
    if (this.#deletedAt !== undefined) return this.#outcome();
    if (scene.operate !== undefined) this.#operations.forgetRequests();
    const moment = this.momentOf(scene);
    if (!this.#scene) this.#operations.assumeStatus(moment);
    const { denial, warnings } = moment.admission;
    if (!(denial instanceof SchemaRefusal)) return this.#store(scene, moment);
    // What the schema refuses is never stored, so the earlier CR stays.
    const earlier = this.#scene && { ...this.#scene, now: scene.now, allReady: scene.allReady };
    const outcome = earlier ? this.#store(earlier, this.momentOf(earlier)) : NO_OUTCOME;
    return {
      ...outcome,
      isRendered: false,
      children: [],
      notes: [],
      status: undefined,
      warnings,
      stall: blockerOfStall(denial),
    };
  }

  /** Makes the declared children that the scene observes exist, and be up to date. */
  assumeObserved(scene: Scene): void {
    const moment = this.momentOf(scene);
    if (!moment.revision.manages || isPaused(scene.cr)) return;
    this.#operations.assumeStatus(moment);
    this.#cluster.reconcile(moment, true);
    this.#cluster.keepObserved(moment);
  }

  /** How the scene's CR would be seen if it came next. */
  momentOf({ compiled, cr, observed, hook, external, now, statusPatch, operate }: Scene): Moment {
    const identity = { uid: UID, generation: this.#generationOf(cr), creationTimestamp: this.#createdAt };
    const stored = { ...cr, metadata: { ...identity, ...cr.metadata } };
    const written = operate ? withPath(stored, ["metadata", "annotations", OPERATE_ANNOTATION], operate) : stored;
    const { revision, world: offline } = new OfflineCluster(compiled).prepare(written, observed, now);
    const answerTo = answering(revision, external, compiled.revisions);
    const world = { ...offline, answerTo, timeline: new Timeline(now, () => this.#cluster.record.since) };
    const accepted = revision.isGated ? this.#accepted : undefined;
    const admission = runPipeline(revision, written, world, accepted);
    // A case states all that happened, so one without `hook` has a hook whose values are empty.
    const moment: Moment = {
      revision,
      world,
      admission,
      accepted,
      hook: { is: "ran", output: hook ?? { values: {} } },
    };
    // An edit leaves the status as it is.
    const status = admission.stored.status ?? this.#status;
    if (admission.denial instanceof SchemaRefusal || (status === admission.stored.status && !statusPatch)) {
      return moment;
    }
    return withStatus(moment, mergeOver(asObject(status), statusPatch ?? {}));
  }

  /** What would be known if the scene came next. It changes nothing. */
  peek(scene: Scene): { moment: Moment; facts: Facts } {
    const [moment, cluster] = [this.momentOf(scene), this.#cluster.copy()];
    cluster.look(moment);
    return { moment, facts: cluster.factsOf(moment) };
  }

  #generationOf({ spec }: KubeObject): number {
    return this.#generation + Number(!!this.#scene && !jsonEqual(this.#scene.cr.spec, spec));
  }

  #waitUntil(time: number): void {
    for (let wakes = 0; this.#scene && this.#wakeAt !== undefined && this.#wakeAt < time; wakes++) {
      if (wakes === MOST_WAKES) {
        throw new UserError(`The CR wakes over ${withCommas(MOST_WAKES)} times by ${formatTime(time)}: take less time`);
      }
      this.#reconcile(this.momentOf({ ...this.#scene, now: this.#wakeAt }), this.#scene);
    }
  }

  #store(scene: Scene, moment: Moment): Outcome {
    const { revision, admission: { stored, denial, warnings }, world } = moment;
    this.#generation = this.#generationOf(scene.cr);
    this.#scene = { ...scene, cr: { ...scene.cr, status: undefined }, statusPatch: undefined, operate: undefined };
    this.#status = stored.status === undefined ? undefined : asObject(stored.status);
    this.#wakeAt = undefined;
    if (revision.manages && isPaused(scene.cr)) return this.#whilePaused(moment);
    if (!denial) this.#accepted = revision.isGated ? stored : undefined;
    if (!revision.manages) {
      const metrics = metricsIn(moment, moment.admission.render(moment.hook, world).rendering?.scope);
      return { ...NO_OUTCOME, ...metrics, warnings, stall: denial && blockerOfStall(denial) };
    }
    this.#reconcile(moment, scene);
    return this.#outcome();
  }

  #reconcile(first: Moment, scene: Scene): void {
    const cluster = this.#cluster;
    const rest = this.#rest = stepUntilRest(first, cluster.record, (moment) => {
      const earlier = this.#results.length;
      const { goal, results, facts, waitingFor } = this.#operations.reconcile(moment, scene, this.#results);
      if (goal.is === "revoke") return goal.stall!;
      const { rendering } = goal;
      const { blockers, blocker, pruned, operations } = summarise(facts, rendering, results, waitingFor);
      this.#blockers = blockers;
      for (const { change } of this.#results.slice(earlier).flat()) {
        const made = change.is === "rotate"
          ? asRotated(change, this.#made.get(change.key))
          : change.is === "create" && change.desired;
        if (made) this.#made.set(change.key, made);
      }
      const manifests = manifestsOf([
        ...rendering.children.map(({ key, desired }) => desired ?? this.#made.get(key)),
        ...[...this.#made].filter(([key]) => rendering.stepJobs.has(key)).map(([, job]) => job),
      ]);
      const { ledger } = this.#operations;
      return {
        ...{ rendering, manifests, blocker, leftOver: pruned?.leftOver, hasPruned: results.some(isGone) },
        operations: operationsInStatus(facts, ledger, operations),
        isOperating: !!ledger.run,
      };
    });
    const { timeline } = first.world;
    cluster.record = { ...cluster.record, events: rest.record.events, since: rest.record.since };
    this.#events.push(...rest.events);
    this.#status = rest.stored;
    this.#wakeAt = rest.isExpired ? undefined : timeline.next;
    if (rest.isExpired) this.#deletedAt = timeline.now;
  }

  #outcome(): Outcome {
    const { progress, moment } = this.#rest!;
    const results = netResults(this.#results);
    const changes = progress instanceof Stall
      ? netChanges(results)
      : netChanges(results, progress.rendering.children, this.#blockers);
    const cluster = this.#cluster.copy();
    const outcome = outcomeOf({ ...this.#rest!, events: this.#events });
    const [ran, refusals] = [this.#operations.ran.splice(0), this.#operations.refusals.splice(0)];
    return {
      ...outcome,
      warnings: [...outcome.warnings, ...refusals],
      ran,
      changes,
      deletion: () => cluster.delete(moment),
      cleanupCalls: () => cleanupCallsOf(cluster.factsOf(moment), moment.admission.cr),
    };
  }

  /** The children and the status stay as they were. */
  #whilePaused(moment: Moment): Outcome {
    const { admission, admission: { stored: cr }, world: { kind, timeline }, hook } = moment;
    const { children } = this.#rest ? outcomeOf(this.#rest) : NO_OUTCOME;
    const message = pausedMessage(cr, kind.resource, children.length > 0);
    const condition = pausedCondition(cr, kind, message, new Date(timeline.now));
    const earlier = asObject(this.#rest?.status ?? cr.status);
    const others = conditionsOf({ status: earlier }).filter(({ type }) => type !== PAUSED);
    return {
      ...NO_OUTCOME,
      ...metricsIn(moment, admission.render(hook, this.#cluster.look(moment)).rendering?.scope),
      children,
      notes: [message],
      status: condition ? { ...earlier, conditions: [...others, condition] } : earlier,
      events: this.#events,
      changes: netChanges(netResults(this.#results)),
    };
  }
}
