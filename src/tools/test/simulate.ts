// One reconcile of a case's CR, with no cluster.
import type { CompiledKatalog } from "../../load/load.ts";
import { entriesOf, getKey, isObject, type Json, jsonEqual, type JsonObject, withPath } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { Stall } from "../../expression/errors.ts";
import { groupKindOf, HASH_ANNOTATION } from "../../metadata/marks.ts";
import { mergeOver } from "../../common/merge.ts";
import { asWriterSees, notesOn, offlineWorld } from "../../render/offline.ts";
import type { Revision } from "../../compile/revision.ts";
import { assess, type Blocker, mainBlocker } from "../../render/progress.ts";
import { admit, type Child, render, type Rendering } from "../../render/render.ts";
import { childKey } from "../../render/candidates.ts";
import { renderStatus } from "../../render/status.ts";
import type { World } from "../../render/world.ts";
import { extrasOf } from "../../render/hook-children.ts";
import { withHomesRetained } from "../../reconcile/retention.ts";
import { asStored, schemaRefusals, servedBy, withIdentity } from "./api-server.ts";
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

const NOW = new Date("2000-01-01T00:00:00Z");
const HASH_PATH = ["metadata", "annotations", HASH_ANNOTATION];
const RANDOM = "<random>";
/** Even one random digit is all but sure to differ in one of this many renders. */
const RENDERS_TO_FIND_RANDOM = 16;

export function simulate({ revisions, conversions }: CompiledKatalog, test: Case): Outcome {
  const warnings: string[] = [];
  const warn = (warning: string) => void warnings.push(warning);
  const seen = asWriterSees(revisions, withIdentity(test.cr), servedBy(conversions, warn));
  const observed = test.observed.map(asStored);
  const { revision, cr, world } = offlineWorld(revisions, seen, observed, servedBy(conversions, () => {}));
  const nothing = { children: [], notes: [], warnings };
  const refusals = schemaRefusals(revisions, test.cr);
  if (refusals.length > 0) return { ...nothing, stall: { reason: "Invalid", message: refusals.join("; ") } };

  const input = { plan: revision.status, cr, type: world.kind.type, now: NOW };
  try {
    const admitted = admit(revision, cr, world, warn);
    if (!revision.manages) return nothing;
    const base = test.hook?.status;
    const extras = test.hook && extrasOf(revision, test.hook);
    const renderIn = (world: World) => withHomesRetained(render(revision, admitted, world, extras));
    const applied = afterApplying(renderIn(world), world, revisions);
    const rendering = renderIn(applied);
    const blockers = assess({ ...rendering, children: rendering.children.map(asUpToDate) }, applied);
    const progress = mainBlocker(blockers.values());
    const { status, blocker } = renderStatus({ ...input, scope: rendering.scope, blocker: progress, base });
    const children = stableManifests(rendering, () => renderIn(applied));
    return { children, notes: notesOn(rendering), status, warnings, stall: blocker === progress ? undefined : blocker };
  } catch (error) {
    if (!(error instanceof Stall)) throw error;
    const stall = { reason: error.reason, message: error.message, stalled: true };
    return {
      ...nothing,
      stall,
      status: revision.manages ? renderStatus({ ...input, blocker: stall }).status : undefined,
    };
  }
}

/** Each observed child lies over its manifest, so that a case need give only what the cluster adds. */
function afterApplying({ children }: Rendering, world: World, revisions: readonly Revision[]): World {
  const manifests = new Map(children.map((child) => [child.key, child.desired?.manifest]));
  return {
    ...world,
    child(kind, name) {
      const live = world.child(kind, name);
      const manifest = manifests.get(childKey(groupKindOf(kind.resource), name));
      if (!live || !manifest) return live;
      return mergeOver(asStored(withPath(manifest, HASH_PATH, undefined)), live) as KubeObject;
    },
    reportsStatus: ({ resource: { group, kind } }) =>
      revisions.some(({ manages, entry: { apiTypes, crd } }) =>
        manages && crd && apiTypes.group === group && apiTypes.kind === kind
      ),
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
