import { asList, asObject, getKey, getPath, type Json, type JsonObject } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { groupKindOfObject, JOB } from "./marks.ts";

/** Why an object isn't ready. The words leave out counts, since each change to them would cost a status write. */
export interface Unready {
  why: string;
  /** It won't become ready unless something is changed. */
  failed?: boolean;
}

export function conditionOf(object: Json | undefined, type: string): JsonObject | undefined {
  const conditions = asList(getPath(object, ["status", "conditions"]));
  return conditions.map(asObject).find((condition) => condition.type === type);
}

export function hasCondition(object: Json | undefined, type: string, status = "True"): boolean {
  return conditionOf(object, type)?.status === status;
}

function explain(object: KubeObject, type: string, lead: string): string {
  const { message, reason } = conditionOf(object, type) ?? {};
  return message || reason ? `${lead}: ${message || reason}` : lead;
}

function count(object: KubeObject, field: string): number {
  return Number(getKey(object.status, field) ?? 0);
}

function wantedReplicas(object: KubeObject): number {
  return Number(getKey(object.spec, "replicas") ?? 1);
}

const ROLLING: Unready = { why: "is waiting for its pods to be updated and available" };

function rollout(object: KubeObject, wanted: number, fields: string[]): Unready | undefined {
  const seen = count(object, "observedGeneration") >= (object.metadata.generation ?? 0);
  if (seen && fields.every((field) => count(object, field) === wanted)) return undefined;
  if (seen && conditionOf(object, "Progressing")?.reason === "ProgressDeadlineExceeded") {
    return { why: explain(object, "Progressing", "is past its progress deadline"), failed: true };
  }
  return hasCondition(object, "ReplicaFailure")
    ? { why: explain(object, "ReplicaFailure", "can't make pods") }
    : ROLLING;
}

/** Pods that are only replaced by hand don't hold up a rollout. */
function updatesItself(object: KubeObject): boolean {
  const strategy = getKey(object.spec, "updateStrategy");
  return getKey(strategy, "type") !== "OnDelete" && !getPath(strategy, ["rollingUpdate", "partition"]);
}

function inPhase(object: KubeObject, phase: string): boolean {
  return getKey(object.status, "phase") === phase;
}

const RULES: Readonly<Record<string, (object: KubeObject) => Unready | undefined>> = {
  "apps/Deployment": (object) =>
    rollout(object, wantedReplicas(object), ["replicas", "updatedReplicas", "availableReplicas"]),
  "apps/ReplicaSet": (object) => rollout(object, wantedReplicas(object), ["replicas", "availableReplicas"]),
  "apps/StatefulSet": (object) =>
    rollout(object, wantedReplicas(object), [
      "replicas",
      "readyReplicas",
      ...updatesItself(object) ? ["updatedReplicas"] : [],
    ]),
  "apps/DaemonSet": (object) =>
    rollout(object, count(object, "desiredNumberScheduled"), [
      "numberAvailable",
      ...updatesItself(object) ? ["updatedNumberScheduled"] : [],
    ]),
  "batch/Job": (object) => {
    if (hasCondition(object, "Failed")) return { why: explain(object, "Failed", "failed"), failed: true };
    return hasCondition(object, "Complete") ? undefined : { why: "has not finished" };
  },
  "/Pod": (object) => {
    if (inPhase(object, "Failed")) return { why: "failed", failed: true };
    return inPhase(object, "Succeeded") || hasCondition(object, "Ready") ? undefined : { why: "is not ready" };
  },
  "/PersistentVolumeClaim": (object) => inPhase(object, "Bound") ? undefined : { why: "is not bound" },
  "apiextensions.k8s.io/CustomResourceDefinition": (object) =>
    hasCondition(object, "Established") ? undefined : { why: "is not established" },
  // These do their work from the moment they exist, whatever their controllers have reported.
  "policy/PodDisruptionBudget": () => undefined,
  "autoscaling/HorizontalPodAutoscaler": () => undefined,
};

/** A Job that has succeeded doesn't count, since its work is done and its record will say so once it has gone. */
export function isLeaving(object: KubeObject): boolean {
  return !!object.metadata.deletionTimestamp &&
    !(groupKindOfObject(object) === JOB && hasCondition(object, "Complete"));
}

/** The kstatus rules. Undefined means ready. */
export function unreadiness(object: KubeObject): Unready | undefined {
  if (isLeaving(object)) return { why: "is being deleted" };
  const rule = RULES[groupKindOfObject(object)];
  if (rule) return rule(object);
  const observed = getKey(object.status, "observedGeneration");
  if (typeof observed === "number" && observed !== (object.metadata.generation ?? observed)) return UNSEEN;
  if (hasCondition(object, "Stalled")) return { why: explain(object, "Stalled", "is stalled"), failed: true };
  if (conditionOf(object, "Ready") && !hasCondition(object, "Ready")) {
    return { why: explain(object, "Ready", "is not ready") };
  }
  return hasCondition(object, "Reconciling") ? { why: explain(object, "Reconciling", "is reconciling") } : undefined;
}

export const UNSEEN: Unready = { why: "has not been seen by its controller yet" };
