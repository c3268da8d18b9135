// Works out what the runtime would do with a case's CR, with no cluster.
import { UserError } from "../../common/errors.ts";
import { entriesOf, getKey, isObject, type Json, jsonEqual, type JsonObject, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import { catchStall, Stall } from "../../expression/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { CompiledKatalog } from "../../load/load.ts";
import { groupKindOf, HASH_ANNOTATION } from "../../metadata/marks.ts";
import { type Change, netChanges } from "../../reconcile/change.ts";
import { summarise } from "../../reconcile/decide/summary.ts";
import { childKey } from "../../render/candidates.ts";
import type { Desired } from "../../render/desired.ts";
import { notesOn, OfflineCluster } from "../../render/offline.ts";
import { runPipeline } from "../../render/pipeline.ts";
import { assess, type Blocker, blockerOfStall, mainBlocker } from "../../render/progress.ts";
import type { Child, Rendering } from "../../render/render.ts";
import { renderStatus } from "../../render/status.ts";
import { SchemaRefusal } from "../../render/stored.ts";
import type { World } from "../../render/world.ts";
import { FakeCluster, type Moment } from "./fake-cluster.ts";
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

/** How the CR's children stand after its reconcile. */
interface Progress {
  readonly rendering: Rendering;
  readonly manifests: KubeObject[];
  readonly blocker?: Blocker;
  readonly leftOver?: string;
}

const UID = "00000000-0000-0000-0000-000000000000";
const NOW = new Date("2000-01-01T00:00:00Z");
const HASH_PATH = ["metadata", "annotations", HASH_ANNOTATION];
const RANDOM = "<random>";
/** Even one random digit is all but sure to differ in one of this many renders. */
const RENDERS_TO_FIND_RANDOM = 16;

/** `earlier` is the Katalog of the case's `before`. */
export function simulate(compiled: CompiledKatalog, test: Case, earlier: CompiledKatalog): Outcome {
  const before = test.before && momentOf(earlier, test.before, 1);
  const accepted = before?.revision.isGated ? before.admission.stored : undefined;
  const generation = test.before && !jsonEqual(test.before.cr.spec, test.cr.spec) ? 2 : 1;
  const now = momentOf(compiled, test, generation, accepted);
  const { revision, admission: { denial, stored, warnings }, world } = now;
  // What the schema refuses is never stored, so the earlier CR stays.
  const served = denial instanceof SchemaRefusal ? before : now;
  const nothing = {
    children: [],
    notes: [],
    warnings,
    changes: () => served?.revision.manages ? reconcileAfter(before, served).changes : [],
    deletion: () => served?.revision.manages ? reconcileAfter(before, served).cluster.delete(served) : [],
  };
  if (!revision.manages && !denial) return nothing;

  const input = { declared: revision.status, cr: stored, type: world.kind.type, now: NOW };
  const progressOf = () => before ? reconcileAfter(before, now).progress : progressAmongObserved(now);
  const progress = catchStall(progressOf);
  if (progress instanceof Stall) {
    const stall = blockerOfStall(denial ?? progress);
    const hasStatus = revision.manages && served === now;
    return { ...nothing, stall, status: hasStatus ? renderStatus({ ...input, blocker: stall }).status : undefined };
  }

  const { rendering, leftOver } = progress;
  const given = denial ? blockerOfStall(denial) : progress.blocker;
  const { status, blocker } = renderStatus({
    ...input,
    scope: rendering.scope,
    blocker: given,
    leftOver,
    base: test.hook?.status,
  });
  let children = progress.manifests;
  // Only a `once` child may call a random function.
  const mayBeRandom = rendering.children.some(({ options }) => options.once);
  for (let round = 1; mayBeRandom && round < RENDERS_TO_FIND_RANDOM; round++) {
    children = commonPart(children, (progressOf() as Progress).manifests) as KubeObject[];
  }
  return {
    ...nothing,
    children,
    notes: notesOn(rendering),
    status,
    stall: denial || blocker !== given ? blocker : undefined,
  };
}

function momentOf(
  compiled: CompiledKatalog,
  { cr, observed, hook }: Situation,
  generation: number,
  accepted?: KubeObject,
): Moment {
  const written = { ...cr, metadata: { uid: UID, generation, ...cr.metadata } };
  const { revision, world } = new OfflineCluster(compiled).prepare(written, observed);
  const admission = runPipeline(revision, written, world, revision.isGated ? accepted : undefined);
  // A case states all that happened, so one without `hook` has a hook whose values are empty.
  return { revision, world, admission, hook: { is: "ran", output: hook ?? { values: {} } } };
}

/** Without `before`, the observed children exist already and are up to date. */
function reconcileAfter(
  before: Moment | undefined,
  now: Moment,
): { cluster: FakeCluster; changes: Change[]; progress: Progress | Stall } {
  const cluster = new FakeCluster();
  const first = cluster.reconcile(before ?? now, true).goal;
  if (before && first.is === "revoke") {
    throw new UserError(`The CR of "before" has no children: ${first.stall?.message}`);
  }
  if (!before) cluster.keepObserved(now);

  const { goal, results, facts } = cluster.reconcile(now, false);
  if (goal.is === "revoke") return { cluster, changes: netChanges(results), progress: goal.stall! };
  const { rendering } = goal;
  const { blockers, blocker, pruned } = summarise(facts, rendering, results);
  // A `once` child has no manifest once it exists.
  const made = new Map(results.flatMap(({ change }) => change.is === "create" ? [[change.key, change.desired]] : []));
  const manifests = manifestsOf(rendering.children.map(({ key, desired }) => desired ?? made.get(key)));
  const progress: Progress = { rendering, manifests, blocker, leftOver: pruned?.leftOver };
  return { cluster, changes: netChanges(results, rendering.children, blockers), progress };
}

function progressAmongObserved({ admission, hook, world }: Moment): Progress | Stall {
  const first = admission.render(hook);
  if (first.stall) return first.stall;
  const applied = afterApplying(first.rendering, world);
  const { rendering, stall } = admission.render(hook, applied);
  if (stall) return stall;
  const blockers = assess({ ...rendering, children: rendering.children.map(asUpToDate) }, applied);
  const manifests = manifestsOf(rendering.children.map(({ desired }) => desired));
  return { rendering, manifests, blocker: mainBlocker(blockers.values()) };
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
