// Begins and ends the rotations of `once` Secrets. Each is one patch that lands only on the version it was made from.
import { asObject, getKey, getPath, type JsonObject } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { HASH_ANNOTATION, INPUTS_LABEL, STATEFUL_SET } from "../../metadata/marks.ts";
import { unreadiness } from "../../metadata/readiness.ts";
import {
  hasPrevious,
  PREVIOUS,
  PREVIOUS_ANNOTATION,
  previousKeysOf,
  RESTART_PATH,
  rotationMarks,
  rotationsOf,
} from "../../metadata/rotation.ts";
import { type Child, describe } from "../../render/child.ts";
import type { Desired } from "../../render/desired.ts";
import { assess } from "../../render/progress.ts";
import type { Rendering } from "../../render/render.ts";
import { inputsLabel } from "../../render/spec-inputs.ts";
import type { World } from "../../render/world.ts";
import { block, type Change, type Result } from "../change.ts";
import type { Facts } from "./facts.ts";

/** `tried` has this reconcile's writes to the child. It takes each step once at most. */
export function decideRotation(
  facts: Facts,
  rendering: Rendering,
  child: Child,
  tried: readonly Result[],
): Change | undefined {
  const { key, rotation, live, desired, certificate } = child;
  if (!rotation || !live || live.metadata.deletionTimestamp) return undefined;
  if (certificate) {
    const isRenewed = tried.some(({ change }) => change.is === "update");
    if (rotation.is !== "due" || !desired || isRenewed) return undefined;
    return { is: "update", key, child, live, desired, reason: rotation.reason };
  }
  const begins = rotation.is === "due";
  if (tried.some(({ change }) => change.is === "rotate" && change.begins === begins)) return undefined;
  if (begins) return desired && begin(facts, child, desired, rotation.reason);
  if (laggardOf(child, rendering, facts.world)) return undefined;
  const patch = {
    metadata: { resourceVersion: live.metadata.resourceVersion, annotations: { [PREVIOUS_ANNOTATION]: null } },
    data: Object.fromEntries(previousKeysOf(live).map((key) => [key, null])),
  };
  return { is: "rotate", key, child, patch, begins, reason: "nothing needs its previous values any more" };
}

function begin(facts: Facts, child: Child, { managed }: Desired, reason: string): Change | undefined {
  const { key, kind, name, specInputs } = child;
  // The cache may hold no values.
  const whole = facts.lookups.get(kind.resource, name);
  if (!whole || !isAtSameStep(whole, child.live!)) return undefined;
  facts.mask.note(whole);

  const [old, fresh] = [asObject(whole.data), asObject(managed.data)];
  const kept = Object.keys(fresh).filter((key) => Object.hasOwn(old, key)).map((key) => [key + PREVIOUS, old[key]]);
  const previous: JsonObject = Object.fromEntries(kept);
  const taken = Object.keys(previous).find((key) => Object.hasOwn(old, key));
  if (taken) {
    const message = `${describe(child)} can't be rotated, since that would overwrite its key "${taken}". Remove that`;
    return block(key, { reason: "Conflict", message, stalled: true }, child);
  }
  const { [HASH_ANNOTATION]: _, ...annotations } = managed.metadata.annotations ?? {};
  const metadata = {
    resourceVersion: whole.metadata.resourceVersion,
    labels: { ...managed.metadata.labels, [INPUTS_LABEL]: specInputs && inputsLabel(specInputs, undefined) },
    annotations: {
      ...annotations,
      ...rotationMarks(rotationsOf(whole) + 1, facts.world.timeline.now),
      [PREVIOUS_ANNOTATION]: Object.keys(previous).join(),
    },
  };
  return { is: "rotate", key, child, patch: { metadata, data: { ...fresh, ...previous } }, begins: true, reason };
}

/** If not, the cache is behind, and its watch will ask for another reconcile. */
function isAtSameStep(whole: KubeObject, cached: KubeObject): boolean {
  return whole.metadata.uid === cached.metadata.uid && rotationsOf(whole) === rotationsOf(cached) &&
    !hasPrevious(whole);
}

/** A message for each rotation that is due, and can't begin. The CR may be ready all the while. */
export function overdueRotations(rendering: Rendering, world: World): string[] {
  return rendering.children.flatMap((child) => {
    const laggard = child.rotation?.is === "ending" && child.rotation.holdsUpNext && laggardOf(child, rendering, world);
    return laggard ? `${describe(child)} is due to be rotated, but its last values have yet to reach ${laggard}` : [];
  });
}

/** What keeps the new values from every pod that restarts on the Secret, or on a child that reads it. */
function laggardOf(secret: Child, rendering: Rendering, world: World): string | undefined {
  const { children, unplaced, candidates } = rendering;
  const restarting = new Set([...candidates.keys()].filter(({ watched }) => watched?.length).map(({ field }) => field));
  if (restarting.size === 0) return undefined;
  // What a workload restarts on is known only once it is rendered.
  const unnamed = unplaced.find(({ key }) => restarting.has(key));
  if (unnamed) return unnamed.field;
  const unrendered = children.find(({ live, restart, candidates }) =>
    live && !restart && candidates.some(({ declaration }) => restarting.has(declaration.field))
  );
  if (unrendered) return describe(unrendered);

  const reached = new Set([secret]);
  for (const { key } of reached) {
    for (const child of children) if (!child.restart && child.inputs.includes(key)) reached.add(child);
  }
  const keys = new Set([...reached].map(({ key }) => key));
  const workloads = children.filter(({ live, restart }) => live && restart?.keys.some((key) => keys.has(key)));
  if (workloads.length === 0) return undefined;
  const blockers = assess(rendering, world);
  const isBehind = ({ options, desired, live }: Child) =>
    options.reconcile && (!desired || desired.hash !== live?.metadata.annotations?.[HASH_ANNOTATION]);
  const laggard = [...reached].find(isBehind) ?? workloads.find((one) => blockers.get(one.key) || !hasRolled(one));
  return laggard && describe(laggard);
}

/** Neither a `readyWhen` nor a StatefulSet's own rule need ask that no old pod is left. */
function hasRolled({ groupKind, live, restart }: Child): boolean {
  if (getPath(live, RESTART_PATH) !== restart!.mark || unreadiness(live!)) return false;
  return groupKind !== STATEFUL_SET ||
    Number(getKey(live!.status, "updatedReplicas") ?? 0) >= Number(getKey(live!.spec, "replicas") ?? 1);
}
