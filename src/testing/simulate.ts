// One reconcile of a case's CR, with no cluster.
import type { CompiledKatalog } from "../api/compile.ts";
import { entriesOf, getKey, isObject, type Json, jsonEqual, type JsonObject, withPath } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { Stall } from "../plan/errors.ts";
import { groupKindOf, HASH_ANNOTATION } from "../plan/marks.ts";
import { mergeOver } from "../plan/merge.ts";
import { asWriterSees, notesOn, offlineWorld } from "../plan/offline.ts";
import type { Plan } from "../plan/plan.ts";
import { assess, chiefHoldup, type Holdup } from "../plan/progress.ts";
import { admit, type Child, render, type Rendering } from "../plan/render.ts";
import { childKey } from "../plan/slots.ts";
import { renderStatus } from "../plan/status.ts";
import type { World } from "../plan/world.ts";
import { extrasOf } from "../reconcile/hook-children.ts";
import { withHomesRetained } from "../reconcile/retention.ts";
import { asStored, schemaRefusals, servedBy, withIdentity } from "./api-server.ts";
import type { Case } from "./suite.ts";

export interface Outcome {
  readonly children: KubeObject[];
  /** Why declared children aren't among `children`. */
  readonly notes: string[];
  readonly status?: JsonObject;
  readonly warnings: string[];
  /** A denial, or a fault in rendering. */
  readonly stall?: Holdup;
}

const NOW = new Date("2000-01-01T00:00:00Z");
const HASH_PATH = ["metadata", "annotations", HASH_ANNOTATION];
const RANDOM = "<random>";
/** Even one random digit is all but sure to differ in one of this many renders. */
const RENDERS_TO_FIND_RANDOM = 16;

export function simulate({ plans, conversions }: CompiledKatalog, test: Case): Outcome {
  const warnings: string[] = [];
  const warn = (warning: string) => void warnings.push(warning);
  const seen = asWriterSees(plans, withIdentity(test.cr), servedBy(conversions, warn));
  const observed = test.observed.map(asStored);
  const { plan, cr, world } = offlineWorld(plans, seen, observed, servedBy(conversions, () => {}));
  const nothing = { children: [], notes: [], warnings };
  const refusals = schemaRefusals(plans, test.cr);
  if (refusals.length > 0) return { ...nothing, stall: { reason: "Invalid", message: refusals.join("; ") } };

  const input = { plan: plan.status, cr, type: world.kind.type, now: NOW };
  try {
    const admitted = admit(plan, cr, world, warn);
    if (!plan.manages) return nothing;
    const base = test.hook?.status;
    const extras = test.hook && extrasOf(plan, test.hook);
    const renderIn = (world: World) => withHomesRetained(render(plan, admitted, world, extras));
    const applied = afterApplying(renderIn(world), world, plans);
    const rendering = renderIn(applied);
    const holdups = assess({ ...rendering, children: rendering.children.map(asUpToDate) }, applied);
    const progress = chiefHoldup(holdups.values());
    const { status, holdup } = renderStatus({ ...input, scope: rendering.scope, holdup: progress, base });
    const children = stableManifests(rendering, () => renderIn(applied));
    return { children, notes: notesOn(rendering), status, warnings, stall: holdup === progress ? undefined : holdup };
  } catch (error) {
    if (!(error instanceof Stall)) throw error;
    const stall = { reason: error.reason, message: error.message, stalled: true };
    return { ...nothing, stall, status: plan.manages ? renderStatus({ ...input, holdup: stall }).status : undefined };
  }
}

/** Each observed child lies over its manifest, so that a case need give only what the cluster adds. */
function afterApplying({ children }: Rendering, world: World, plans: readonly Plan[]): World {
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
      plans.some(({ manages, entry: { apiTypes, crd } }) =>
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
