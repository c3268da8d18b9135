// One CR's children in memory. It runs the reconciler's own `decide`, and carries the changes out on plain objects.
import { formatTime } from "../../common/calendar.ts";
import { asObject, getKey, type JsonObject, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import { usesOnDelete } from "../../compile/needs.ts";
import type { Revision } from "../../compile/revision.ts";
import { ANY } from "../../kube/field-type.ts";
import type { KubeObject, ObjectName } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { ledgerIn } from "../../metadata/ledger.ts";
import {
  CLAIM,
  groupKindOf,
  HASH_ANNOTATION,
  LEFT_OVER_LABEL,
  ownerOf,
  RETAIN_ANNOTATION,
} from "../../metadata/marks.ts";
import { Mask } from "../../metadata/mask.ts";
import { type CrRecord, NO_RECORD } from "../../metadata/record.ts";
import { hasReference } from "../../metadata/references.ts";
import { NO_STATE } from "../../metadata/state.ts";
import {
  type Change,
  isBlock,
  isRemoval,
  isWrite,
  netChanges,
  type Removal,
  type Result,
  type Write,
} from "../../reconcile/change.ts";
import { decide, type Goal, goalFor } from "../../reconcile/decide/decide.ts";
import { isCleanupBarred, sortChildren } from "../../reconcile/decide/deletion.ts";
import { settledHash } from "../../reconcile/decide/drift.ts";
import type { Facts } from "../../reconcile/decide/facts.ts";
import { appliedAmong, toRecord } from "../../reconcile/decide/last-applied.ts";
import { cachedOwned } from "../../reconcile/decide/owned.ts";
import { mountsOf } from "../../reconcile/decide/safety.ts";
import { stampsOf } from "../../reconcile/decide/stamps.ts";
import { decideSweep } from "../../reconcile/decide/strays.ts";
import { outlookOf } from "../../reconcile/operations/triggers.ts";
import type { Rounds } from "../../reconcile/rounds.ts";
import { childKey } from "../../render/candidates.ts";
import type { Child } from "../../render/child.ts";
import { withOwnership } from "../../render/desired.ts";
import type { Admission, HookRun } from "../../render/pipeline.ts";
import { renderCleanup } from "../../render/render.ts";
import type { World } from "../../render/world.ts";
import { afterWrite } from "./fake-secrets.ts";

/** A CR at one moment, with the entry that serves it and what it can see. */
export interface Moment {
  readonly revision: Revision;
  readonly admission: Admission;
  /** The CR as its rules last accepted it. */
  readonly accepted?: KubeObject;
  /** It has the observed objects. What it shows as a child is laid over that child, once there is one. */
  readonly world: World;
  readonly hook: HookRun;
}

/** Enough of `managedFields` to tell a changed manifest from drift. */
const OWNS_HASH = { "f:metadata": { "f:annotations": { [`f:${HASH_ANNOTATION}`]: {} } } };

const POD_COUNTS = ["replicas", "readyReplicas", "updatedReplicas", "availableReplicas", "fullyLabeledReplicas"];

export class FakeCluster {
  readonly #children = new Map<string, { kind: KindInfo; live: KubeObject; settledAt?: string }>();
  #state = NO_STATE;
  record: CrRecord = NO_RECORD;

  copy(): FakeCluster {
    const copy = new FakeCluster();
    for (const [key, child] of this.#children) copy.#children.set(key, { ...child });
    [copy.#state, copy.record] = [this.#state, this.record];
    return copy;
  }

  /** The moment's World with the children, where nothing is reconciled. */
  look(moment: Moment): World {
    this.#observe(moment, false);
    return this.factsOf(moment).world;
  }

  /** One reconcile. With `allReady`, every child is ready as soon as it is written. */
  reconcile(moment: Moment, allReady: boolean): Rounds<ReturnType<typeof goalFor>> & { facts: Facts } {
    const { admission, hook } = moment;
    const render = (facts: Facts) => goalFor(admission, facts, admission.render(hook, facts.world));
    const rounds = this.#runRounds(moment, allReady, (facts) => {
      const goal = render(facts);
      if (goal.is !== "converge" || facts.revision.operations.length === 0) return goal;
      this.record = { ...this.record, operations: outlookOf(facts, goal.rendering).ledger };
      return render(this.factsOf(moment));
    });
    const { goal, facts } = rounds;
    const children = goal.is === "revoke" ? undefined : goal.rendering.children;
    if (children) this.record = { ...this.record, applied: toRecord(facts, children, appliedAmong(facts, children)) };
    return rounds;
  }

  /** Makes a step's Job. */
  create(moment: Moment, child: Child): Result {
    const change: Write = { is: "create", key: child.key, child, desired: child.desired!, reason: "a step runs it" };
    this.#write(this.factsOf(moment), change, moment.world, false);
    return { is: "done", change };
  }

  setStatus(key: string, status: JsonObject): void {
    const child = this.#children.get(key);
    if (child) child.live = { ...child.live, status };
  }

  forget(key: string): void {
    this.#children.delete(key);
  }

  /** Deletes the CR once it is ready. Its `onDelete` Jobs succeed, and each child goes at once. */
  delete(moment: Moment): Change[] {
    const { revision, admission } = moment;
    this.reconcile(moment, true);
    if (revision.entry.finalizers === false) return this.#collect(moment);
    const skipped = isCleanupBarred(revision, admission) &&
      (usesOnDelete(revision) || !!revision.entry.hooks);
    const jobs = skipped ? [] : this.#runRounds(moment, true, ({ world }) => (
      { is: "clean up", rendering: renderCleanup(revision, admission.cr, world) }
    )).results;
    for (const { change } of jobs) this.#children.delete(change.key);
    const { results } = this.#runRounds(moment, true, (facts) => (
      { is: "delete", ...sortChildren({ ...facts, record: { jobs: {}, skipped } }, admission.cr, false) }
    ));
    return netChanges([...jobs, ...results]);
  }

  /** Forgets the children that aren't observed. */
  keepObserved({ world }: Moment): void {
    for (const [key, { kind, live }] of this.#children) {
      const observed = observedAs(world, kind, live);
      if (observed) this.#children.get(key)!.live = { ...live, status: observed.status };
      else this.#children.delete(key);
    }
    this.#state = { ...this.#state, made: [] };
    this.record = { ...this.record, applied: undefined };
  }

  /** Without a finalizer, Kubernetes takes what refers to the CR, and the runtime sweeps up the rest. */
  #collect(moment: Moment): Change[] {
    const facts = this.factsOf(moment);
    const owned = cachedOwned(facts);
    const swept = decideSweep(facts, owned, undefined);
    return owned.map((object) => {
      const about = { key: object.key, object, reason: "its CR has no finalizer" };
      if (hasReference(facts.cr, object.live)) return { ...about, is: "prune", event: "Deleted", needsFreshCr: false };
      return swept.find(({ key }) => key === object.key) ?? { ...about, is: "keep" };
    });
  }

  #runRounds<G extends Goal>(
    moment: Moment,
    allReady: boolean,
    render: (facts: Facts) => G,
  ): Rounds<G> & { facts: Facts } {
    this.#observe(moment, allReady);
    const results: Result[] = [];
    let goal = render(this.factsOf(moment));
    for (;;) {
      const facts = this.factsOf(moment);
      const { changes, state } = decide(facts, goal, results);
      this.#state = { ...this.#state, ...state };
      if (changes.length === 0) return { goal, results, facts };
      for (const change of changes) {
        if (isRemoval(change)) this.#remove(change);
        else if (isWrite(change)) this.#write(facts, change, moment.world, allReady);
        results.push(isBlock(change) ? { is: "blocked", blocker: change.blocker, change } : { is: "done", change });
      }
      if (changes.some(isWrite)) goal = render(this.factsOf(moment));
    }
  }

  #observe({ world }: Moment, allReady: boolean): void {
    for (const child of this.#children.values()) child.live = asObserved(child.live, world, child.kind, allReady);
  }

  #remove({ is, key }: Removal): void {
    const child = this.#children.get(key)!;
    if (is === "leave over") child.live = withPath(child.live, ["metadata", "labels", LEFT_OVER_LABEL], "true");
    else if (is !== "keep") this.#children.delete(key);
  }

  #write(facts: Facts, change: Write, observed: World, allReady: boolean): void {
    const { child, child: { key, kind, live, ownership } } = change;
    const desired = "desired" in change ? change.desired : undefined;
    const { metadata, ...content } = afterWrite(change, observed.timeline.now);
    const generation = (live?.metadata.generation ?? 0) + (desired ? 1 : 0);
    const unowned = withPath({ ...metadata, ownerReferences: [] }, ["annotations", RETAIN_ANNOTATION], undefined);
    const owned = withOwnership(unowned, ownership);
    const stamps = stampsOf(facts, child, change.is === "rotate" ? { ...live!, metadata } : live, desired?.hash);
    const labels = Object.fromEntries(
      Object.entries({ ...owned.labels, ...stamps }).filter(([, value]) => value !== undefined),
    );
    const managedFields = [{ manager: facts.marks.manager, operation: "Apply", fieldsV1: OWNS_HASH }];
    const creationTimestamp = live?.metadata.creationTimestamp ?? formatTime(observed.timeline.now);
    const written = {
      ...content,
      status: live?.status,
      metadata: { ...owned, labels, uid: key, generation, creationTimestamp, managedFields },
    };
    const stored = asObserved(written as KubeObject, observed, kind, allReady);
    // No server has listed the fields that we own, so their absence mustn't count as drift.
    const settledAt = desired ? settledHash(facts.marks, stored, desired) : this.#children.get(key)?.settledAt;
    this.#children.set(key, { kind, live: stored, settledAt });
  }

  factsOf({ revision, admission: { stored: cr }, world, hook }: Moment): Facts {
    const find = (groupKind: string, name: ObjectName) => this.#children.get(childKey(groupKind, name))?.live;
    const cached = () =>
      [...this.#children.values()].map(({ kind, live }) => ({
        resource: kind.resource,
        objects: [live],
        isWatched: true,
      }));
    return {
      ...{ revision, cr, hook, marks: world.marks, kind: world.kind, owner: ownerOf(cr), mask: new Mask() },
      hasHooks: !!revision.entry.hooks || (hook.is === "ran" && !!hook.output.resources),
      state: this.#state,
      record: this.record,
      world: {
        ...world,
        ledger: () => ledgerIn(this.record),
        child: ({ resource }, name) => find(groupKindOf(resource), name),
      },
      mayAnchor: false,
      recentFight: () => undefined,
      history: {
        uidOf: () => undefined,
        wasDeleted: () => false,
        applied: () => undefined,
        isLost: () => false,
        settledAt: (key) => this.#children.get(key)?.settledAt,
      },
      lookups: {
        get: (resource, name) => find(groupKindOf(resource), name),
        claim: (name) => find(CLAIM, name),
        current: (resource, query) => world.read({ resource, type: ANY }, query),
        mounts: (_, live) => mountsOf(live),
        cached,
        labelled: () => ({ found: cached(), unknown: [] }),
      },
    };
  }
}

/** An observed status replaces the child's, and counts as that of its latest generation. */
function asObserved(live: KubeObject, world: World, kind: KindInfo, isReady: boolean): KubeObject {
  const observed = observedAs(world, kind, live);
  const merged = mergeOver(live, observed ?? {}) as KubeObject;
  const observedGeneration = merged.metadata.generation;
  const status = observed?.status ? { observedGeneration, ...asObject(observed.status) } : live.status;
  if (!isReady) return { ...merged, status };

  // One status that satisfies the readiness rule of every kind.
  const replicas = getKey(merged.spec, "replicas") ?? 1;
  const counts = Object.fromEntries(POD_COUNTS.map((field) => [field, replicas]));
  const conditions = ["Ready", "Complete", "Established"].map((type) => ({ type, status: "True" }));
  const phase = kind.resource.kind === "PersistentVolumeClaim" ? { phase: "Bound" } : {};
  return { ...merged, status: { ...asObject(status), ...counts, ...phase, conditions, observedGeneration } };
}

function observedAs(
  world: World,
  kind: KindInfo,
  { metadata: { name, namespace } }: KubeObject,
): KubeObject | undefined {
  return world.child(kind, { name, namespace });
}
