// The readiness of the built-in kinds that have a rule of their own.
import { asList, asObject, getKey, getPath } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { conditionOf, explain, failure, hasCondition, type Unready } from "./conditions.ts";
import { JOB } from "./marks.ts";

function count(object: KubeObject, field: string): number {
  return Number(getKey(object.status, field) ?? 0);
}

function wantedReplicas(object: KubeObject): number {
  return Number(getKey(object.spec, "replicas") ?? 1);
}

export const ROLLING: Unready = { why: "is waiting for its pods to be updated and available" };

/** A workload must have `wanted` pods by each of these counts. */
function rollout(object: KubeObject, wanted: number, fields: string[]): Unready | undefined {
  if (count(object, "observedGeneration") < (object.metadata.generation ?? 0)) return ROLLING;
  if (fields.every((field) => count(object, field) === wanted)) return undefined;
  return podsRefused(object) ?? ROLLING;
}

function podsRefused(object: KubeObject): Unready | undefined {
  if (hasCondition(object, "ReplicaFailure")) return { why: explain(object, "ReplicaFailure", "can't make pods") };
}

function deployment(object: KubeObject): Unready | undefined {
  const [progress, availability] = ["Progressing", "Available"].map((type) => conditionOf(object, type));
  if (progress?.reason === "ProgressDeadlineExceeded") {
    return failure(object, "Progressing", "is past its progress deadline");
  }
  if (progress?.reason === "DeploymentPaused") return { why: "is paused" };
  const isDone = (!progress || (progress.status === "True" && progress.reason === "NewReplicaSetAvailable")) &&
    (!availability || availability.status === "True");
  return rollout(object, wantedReplicas(object), ["replicas", "updatedReplicas", "availableReplicas"]) ??
    (isDone ? undefined : ROLLING);
}

function isUpdatedByHand(object: KubeObject): boolean {
  return getPath(object.spec, ["updateStrategy", "type"]) === "OnDelete";
}

function statefulSet(object: KubeObject): Unready | undefined {
  const wanted = wantedReplicas(object);
  const unready = rollout(object, wanted, ["replicas", "readyReplicas"]);
  if (unready || isUpdatedByHand(object)) return unready;
  const partition = getPath(object.spec, ["updateStrategy", "rollingUpdate", "partition"]);
  const { currentRevision, updateRevision } = asObject(object.status);
  const isDone = count(object, "updatedReplicas") >= wanted - Number(partition ?? 0) &&
    (partition !== undefined || currentRevision === updateRevision);
  return isDone ? undefined : ROLLING;
}

function daemonSet(object: KubeObject): Unready | undefined {
  const wanted = count(object, "desiredNumberScheduled");
  const unready = rollout(object, wanted, ["numberAvailable"]);
  if (unready || count(object, "updatedNumberScheduled") >= wanted) return unready;
  return isUpdatedByHand(object) ? { why: "is waiting for its old pods to be deleted" } : ROLLING;
}

function job(object: KubeObject): Unready | undefined {
  if (hasCondition(object, "Failed")) return failure(object, "Failed", "failed");
  if (hasCondition(object, "Complete")) return undefined;
  return { why: hasCondition(object, "Suspended") ? "is suspended" : "has not finished" };
}

/** How long a new Pod may go without a node, as while an autoscaler decides. */
const SCHEDULING_MS = 15_000;
const STARTING = ["ContainerCreating", "PodInitializing"];

function pod(object: KubeObject): Unready | undefined {
  const { phase, reason, initContainerStatuses, containerStatuses } = asObject(object.status);
  if (phase === "Failed") return { why: reason ? `failed: ${reason}` : "failed", failed: true };
  if (phase === "Succeeded" || (phase !== "Pending" && hasCondition(object, "Ready"))) return undefined;
  const waiting = [...asList(initContainerStatuses), ...asList(containerStatuses)]
    .map((container) => ({
      name: getKey(container, "name"),
      reason: getPath(container, ["state", "waiting", "reason"]),
    }))
    .filter(({ reason }) => reason && !STARTING.includes(String(reason)));
  const crashing = waiting.filter(({ reason }) => reason === "CrashLoopBackOff").map(({ name }) => name);
  if (crashing.length > 0) return { why: `has containers in CrashLoopBackOff: ${crashing.join(", ")}`, failed: true };
  if (
    hasCondition(object, "PodScheduled", "False") && conditionOf(object, "PodScheduled")!.reason === "Unschedulable"
  ) {
    const failsAt = (Date.parse(object.metadata.creationTimestamp ?? "") || 0) + SCHEDULING_MS;
    return { why: explain(object, "PodScheduled", "can't be scheduled"), failsAt };
  }
  return { why: waiting[0] ? `can't start the container ${waiting[0].name}: ${waiting[0].reason}` : "is not ready" };
}

function claim({ status }: KubeObject): Unready | undefined {
  if (getKey(status, "phase") === "Lost") return { why: "has lost its volume", failed: true };
  return getKey(status, "phase") === "Bound" ? undefined : { why: "is not bound" };
}

function definition(object: KubeObject): Unready | undefined {
  if (hasCondition(object, "NamesAccepted", "False")) {
    return failure(object, "NamesAccepted", "has a name that is taken");
  }
  if (hasCondition(object, "Established")) return undefined;
  const isRefused = hasCondition(object, "Established", "False") &&
    conditionOf(object, "Established")!.reason !== "Installing";
  return isRefused ? failure(object, "Established", "can't be established") : { why: "is not established" };
}

export const RULES: Readonly<Record<string, (object: KubeObject) => Unready | undefined>> = {
  "apps/Deployment": deployment,
  "apps/ReplicaSet": (object) =>
    podsRefused(object) ??
      rollout(object, wantedReplicas(object), ["replicas", "fullyLabeledReplicas", "availableReplicas"]),
  "apps/StatefulSet": statefulSet,
  "apps/DaemonSet": daemonSet,
  [JOB]: job,
  "/Pod": pod,
  "/PersistentVolumeClaim": claim,
  "apiextensions.k8s.io/CustomResourceDefinition": definition,
  // A load balancer's controller may give a Service conditions of any name.
  "/Service": () => undefined,
};
