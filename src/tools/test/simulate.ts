// Works out what the runtime would do with a case's CR, with no cluster.
import { UserError } from "../../common/errors.ts";
import {
  asObject,
  entriesOf,
  getKey,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
  withPath,
} from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import { Stall } from "../../expression/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { CompiledKatalog } from "../../load/load.ts";
import { conditionsOf } from "../../metadata/conditions.ts";
import { groupKindOf, HASH_ANNOTATION, JOB } from "../../metadata/marks.ts";
import { isPaused } from "../../metadata/requests.ts";
import { type Change, isGone, netChanges, netResults, type Result } from "../../reconcile/change.ts";
import { summarise, type Summary } from "../../reconcile/decide/summary.ts";
import { childKey } from "../../render/candidates.ts";
import type { Desired } from "../../render/desired.ts";
import { notesOn, OfflineCluster } from "../../render/offline.ts";
import { PAUSED, pausedMessage } from "../../render/paused.ts";
import { runPipeline } from "../../render/pipeline.ts";
import { assess, type Blocker, mainBlocker } from "../../render/progress.ts";
import type { Child } from "../../render/child.ts";
import type { Rendering } from "../../render/render.ts";
import { statusReadsOf } from "../../render/status-reads.ts";
import { pausedCondition } from "../../render/status.ts";
import { SchemaRefusal } from "../../render/stored.ts";
import type { World } from "../../render/world.ts";
import { FakeCluster, type Moment } from "./fake-cluster.ts";
import { NOW, type Progress, type Rest, stepUntilRest, withStatus } from "./steps.ts";
import type { Case, Situation } from "./suite.ts";

export interface Outcome {
  readonly children: KubeObject[];
  /** Why declared children aren't among `children`. */
  readonly notes: string[];
  readonly status?: JsonObject;
  readonly warnings: readonly string[];
  /** A denial, or a fault in rendering. */
  readonly stall?: Blocker;
  /** What the reconcile does, and what deleting the CR would do once it is ready. */
  changes(): Change[];
  deletion(): Change[];
}

const UID = "00000000-0000-0000-0000-000000000000";
const HASH_PATH = ["metadata", "annotations", HASH_ANNOTATION];
const RANDOM = "<random>";
/** Even one random digit is all but sure to differ in one of this many renders. */
const RENDERS_TO_FIND_RANDOM = 16;

/** `earlier` is the Katalog of the case's `before`. */
export function simulate(compiled: CompiledKatalog, test: Case, earlier: CompiledKatalog): Outcome {
  // A CR that was paused from the start has had nothing made for it.
  const before = test.before && !isPaused(test.before.cr) ? momentOf(earlier, test.before, 1) : undefined;
  const accepted = before?.revision.isGated ? before.admission.stored : undefined;
  const generation = test.before && !jsonEqual(test.before.cr.spec, test.cr.spec) ? 2 : 1;
  const now = momentOf(compiled, test, generation, accepted);
  const { revision, admission: { denial, warnings } } = now;
  // What the schema refuses is never stored, so the earlier CR stays.
  const served = denial instanceof SchemaRefusal ? before : now;
  function deletion(served: Moment): Change[] {
    const { cluster, rest } = reconcileAfter(before, served);
    return cluster.delete(rest.moment);
  }
  const nothing = {
    children: [],
    notes: [],
    warnings,
    changes: () => served?.revision.manages ? reconcileAfter(before, served).changes : [],
    deletion: () => served?.revision.manages ? deletion(served) : [],
  };
  if (!revision.manages && !denial) return nothing;
  if (revision.manages && served === now && isPaused(test.cr)) return whilePaused(before, now);

  const restOf = () => before ? reconcileAfter(before, now).rest : restAmongObserved(now);
  const { progress, status, stall } = restOf();
  if (progress instanceof Stall) {
    return { ...nothing, stall, status: revision.manages && served === now ? status : undefined };
  }

  const { rendering } = progress;
  let children = progress.manifests;
  // Only a `once` child may call a random function.
  const mayBeRandom = rendering.children.some(({ options }) => options.once);
  for (let round = 1; mayBeRandom && round < RENDERS_TO_FIND_RANDOM; round++) {
    children = commonPart(children, (restOf().progress as Progress).manifests) as KubeObject[];
  }
  return { ...nothing, children, notes: notesOn(rendering), status, stall };
}

/** The children and the status stay as `before` left them. */
function whilePaused(before: Moment | undefined, { admission: { stored: cr }, world: { kind } }: Moment): Outcome {
  const rest = before && reconcileIn(new FakeCluster(), before, true).rest;
  const children = rest && !(rest.progress instanceof Stall) ? rest.progress.manifests : [];
  const message = pausedMessage(cr, kind.resource, children.length > 0);
  const condition = pausedCondition(cr, kind, message, NOW);
  const earlier = asObject(rest?.status ?? cr.status);
  const others = conditionsOf({ status: earlier }).filter(({ type }) => type !== PAUSED);
  const status = condition ? { ...earlier, conditions: [...others, condition] } : earlier;
  return { children, notes: [message], status, warnings: [], changes: () => [], deletion: () => [] };
}

function momentOf(
  compiled: CompiledKatalog,
  { cr, observed, hook }: Situation,
  generation: number,
  accepted?: KubeObject,
): Moment {
  const written = { ...cr, metadata: { uid: UID, generation, ...cr.metadata } };
  const { revision, world } = new OfflineCluster(compiled).prepare(written, observed);
  if (!revision.isGated) accepted = undefined;
  const admission = runPipeline(revision, written, world, accepted);
  // A case states all that happened, so one without `hook` has a hook whose values are empty.
  return { revision, world, admission, accepted, hook: { is: "ran", output: hook ?? { values: {} } } };
}

/** Without `before`, the observed children exist already and are up to date. */
function reconcileAfter(
  before: Moment | undefined,
  now: Moment,
): { cluster: FakeCluster; changes: Change[]; rest: Rest } {
  const cluster = new FakeCluster();
  if (before) {
    const { progress, status } = reconcileIn(cluster, before, true).rest;
    if (progress instanceof Stall) throw new UserError(`The CR of "before" has no children: ${progress.message}`);
    // An edit leaves the status as it is.
    if (
      !now.admission.stored.status && statusReadsOf(now.revision).length > 0 &&
      !(now.admission.denial instanceof SchemaRefusal)
    ) {
      now = withStatus(now, status);
    }
  } else {
    cluster.reconcile(now, true);
    cluster.keepObserved(now);
  }
  return { cluster, ...reconcileIn(cluster, now, false) };
}

function reconcileIn(cluster: FakeCluster, first: Moment, allReady: boolean): { changes: Change[]; rest: Rest } {
  const steps: (readonly Result[])[] = [];
  /** A `once` child has no manifest once it exists. */
  const made = new Map<string, Desired>();
  let blockers: Summary["blockers"] | undefined;
  const rest = stepUntilRest(first, (moment) => {
    const { goal, results, facts } = cluster.reconcile(moment, allReady);
    steps.push(results);
    if (goal.is === "revoke") return goal.stall!;
    const { rendering } = goal;
    const summary = summarise(facts, rendering, results);
    blockers = summary.blockers;
    for (const { change } of results) if (change.is === "create") made.set(change.key, change.desired);
    const manifests = manifestsOf(rendering.children.map(({ key, desired }) => desired ?? made.get(key)));
    const { blocker, pruned } = summary;
    return { rendering, manifests, blocker, leftOver: pruned?.leftOver, hasPruned: results.some(isGone) };
  });
  const { progress } = rest;
  const results = netResults(steps);
  const changes = progress instanceof Stall
    ? netChanges(results)
    : netChanges(results, progress.rendering.children, blockers);
  return { changes, rest };
}

/** Only what is observed exists, and the Jobs that an earlier step has started. */
function restAmongObserved(first: Moment): Rest {
  const started = new Map<string, Desired>();
  return stepUntilRest(first, ({ admission, hook, world: observed }) => {
    const world: World = {
      ...observed,
      child: (kind, name) =>
        observed.child(kind, name) ?? started.get(childKey(groupKindOf(kind.resource), name))?.manifest,
    };
    const first = admission.render(hook, world);
    if (first.stall) return first.stall;
    const applied = afterApplying(first.rendering, world);
    const { rendering, stall } = admission.render(hook, applied);
    if (stall) return stall;
    const blockers = assess({ ...rendering, children: rendering.children.map(asUpToDate) }, applied);
    const manifests = manifestsOf(rendering.children.map(({ key, desired }) => desired ?? started.get(key)));
    for (const { key, groupKind, desired } of rendering.children) {
      if (groupKind === JOB && desired && blockers.get(key)?.reason === "ChildNotReady") started.set(key, desired);
    }
    return { rendering, manifests, blocker: mainBlocker(blockers.values()) };
  });
}

function manifestsOf(all: readonly (Desired | undefined)[]): KubeObject[] {
  return all.flatMap((desired) => desired ? [withPath(desired.manifest, HASH_PATH, undefined)] : []);
}

/** Each observed child lies over its manifest, so that a case need give only what the cluster adds. */
function afterApplying({ children }: Rendering, world: World): World {
  const manifests = new Map(children.map((child) => [child.key, child.desired?.manifest]));
  return {
    ...world,
    child(kind, name) {
      const live = world.child(kind, name);
      const manifest = manifests.get(childKey(groupKindOf(kind.resource), name));
      if (!live || !manifest) return live;
      return mergeOver(withPath(manifest, HASH_PATH, undefined), live) as KubeObject;
    },
  };
}

/** Status is judged after the writes, when every child that exists has its new hash. */
function asUpToDate(child: Child): Child {
  const { live, desired } = child;
  return live && desired ? { ...child, live: withPath(live, HASH_PATH, desired.hash) } : child;
}

/** `value` with a marker for each part that differs in `other`. */
function commonPart(value: Json, other: Json | undefined): Json {
  if (Array.isArray(value) && Array.isArray(other) && value.length === other.length) {
    return value.map((item, index) => commonPart(item, other[index]));
  }
  if (isObject(value) && isObject(other) && jsonEqual(Object.keys(value), Object.keys(other))) {
    return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, commonPart(item, getKey(other, key))]));
  }
  return jsonEqual(value, other) ? value : RANDOM;
}
