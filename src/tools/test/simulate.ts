// One reconcile of a case's CR, with no cluster.
import type { CompiledKatalog } from "../../load/load.ts";
import { entriesOf, getKey, isObject, type Json, jsonEqual, type JsonObject, withPath } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { catchStall, Stall } from "../../expression/errors.ts";
import { groupKindOf, HASH_ANNOTATION } from "../../metadata/marks.ts";
import { mergeOver } from "../../common/merge.ts";
import { childKey } from "../../render/candidates.ts";
import { notesOn, OfflineCluster } from "../../render/offline.ts";
import { type HookRun, runPipeline } from "../../render/pipeline.ts";
import { assess, type Blocker, mainBlocker } from "../../render/progress.ts";
import type { Child, Rendering } from "../../render/render.ts";
import { renderStatus } from "../../render/status.ts";
import { SchemaRefusal } from "../../render/stored.ts";
import type { World } from "../../render/world.ts";
import type { Case } from "./suite.ts";

export interface Outcome {
  readonly children: KubeObject[];
  /** Why declared children aren't among `children`. */
  readonly notes: string[];
  readonly status?: JsonObject;
  readonly warnings: string[];
  /** A denial, or a fault in rendering. */
  readonly stall?: Blocker;
}

const UID = "00000000-0000-0000-0000-000000000000";
const NOW = new Date("2000-01-01T00:00:00Z");
const HASH_PATH = ["metadata", "annotations", HASH_ANNOTATION];
const RANDOM = "<random>";
/** Even one random digit is all but sure to differ in one of this many renders. */
const RENDERS_TO_FIND_RANDOM = 16;

export function simulate(compiled: CompiledKatalog, test: Case): Outcome {
  const cr = { ...test.cr, metadata: { uid: UID, generation: 1, ...test.cr.metadata } };
  const { revision, world } = new OfflineCluster(compiled).prepare(cr, test.observed);
  const admission = runPipeline(revision, cr, world);
  const nothing = { children: [], notes: [], warnings: [...admission.warnings] };
  if (!revision.manages && !admission.denial) return nothing;
  const input = { plan: revision.status, cr: admission.stored, type: world.kind.type, now: NOW };
  function stalledBy(cause: Stall): Outcome {
    const stall = { reason: cause.reason, message: cause.message, stalled: true };
    const hasStatus = revision.manages && !(cause instanceof SchemaRefusal);
    return { ...nothing, stall, status: hasStatus ? renderStatus({ ...input, blocker: stall }).status : undefined };
  }

  // A case states all that happened, so one without `hook` has a hook whose values are empty.
  const hook: HookRun = { is: "ran", output: test.hook ?? { values: {} } };
  const first = admission.render(hook);
  if (first.stall) return stalledBy(first.stall);
  const applied = afterApplying(first.rendering, world);
  const { rendering, stall } = admission.render(hook, applied);
  if (stall) return stalledBy(stall);
  const blockers = catchStall(() => assess({ ...rendering, children: rendering.children.map(asUpToDate) }, applied));
  if (blockers instanceof Stall) return stalledBy(blockers);
  const progress = mainBlocker(blockers.values());
  const base = test.hook?.status;
  const { status, blocker } = renderStatus({ ...input, scope: rendering.scope, blocker: progress, base });
  const children = stableManifests(rendering, () => admission.render(hook, applied).rendering ?? rendering);
  return { ...nothing, children, notes: notesOn(rendering), status, stall: blocker === progress ? undefined : blocker };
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

/** The manifests without their hashes, and with a marker for each value that differs from one render to the next. */
function stableManifests(rendering: Rendering, renderAgain: () => Rendering): KubeObject[] {
  function manifestsOf({ children }: Rendering): KubeObject[] {
    return children.flatMap(({ desired }) => desired ? [withPath(desired.manifest, HASH_PATH, undefined)] : []);
  }
  let manifests = manifestsOf(rendering);
  // No other child may call a random function.
  if (!rendering.children.some(({ options, desired }) => options.once && desired)) return manifests;
  for (let round = 1; round < RENDERS_TO_FIND_RANDOM; round++) {
    const others = manifestsOf(renderAgain());
    manifests = manifests.map((manifest, index) => commonPart(manifest, others[index]) as KubeObject);
  }
  return manifests;
}

function commonPart(value: Json, other: Json | undefined): Json {
  if (Array.isArray(value) && Array.isArray(other) && value.length === other.length) {
    return value.map((item, index) => commonPart(item, other[index]));
  }
  if (isObject(value) && isObject(other) && jsonEqual(Object.keys(value), Object.keys(other))) {
    return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, commonPart(item, getKey(other, key))]));
  }
  return jsonEqual(value, other) ? value : RANDOM;
}
