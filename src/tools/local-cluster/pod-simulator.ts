import { setMaxListeners } from "node:events";
import { asList, getKey, getPath, type Json, type JsonObject } from "../../common/json.ts";
import { Informer } from "../../engine/informer.ts";
import { builtinResource } from "../../kube/builtin-kinds.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { SANDBOX_DOMAIN, simulate, type SimulatorOptions } from "./simulation.ts";
import { simulateVolumes } from "./volume-simulator.ts";

const PODS = builtinResource("Pod");
const NAMESPACES = builtinResource("Namespace");
const MODE_LABEL = `${SANDBOX_DOMAIN}/pods`;
const OUTCOME_ANNOTATION = `${SANDBOX_DOMAIN}/outcome`;

type Phase = "Running" | "Succeeded" | "Failed" | "Crashing";

/**
 * Stands in for the kubelet and a storage driver until `signal` aborts, so that the real controllers finish their work.
 * Pods are given no node, which is why the API server removes them as soon as they are deleted.
 */
export async function simulatePods({ signal: stop, ...services }: SimulatorOptions): Promise<void> {
  const options = { ...services, signal: AbortSignal.any([stop]) };
  // Every informer and worker pool listens to it.
  setMaxListeners(0, options.signal);
  const { client, clock } = options;

  const pods = simulate(options, PODS, async (pod, write) => {
    const { metadata } = pod;
    const namespace = namespaces.store.get(metadata.namespace ?? "");
    if (!namespace || namespace.metadata.labels?.[MODE_LABEL] === "manual") return;
    if (metadata.deletionTimestamp) {
      // A pod that names a node would otherwise wait for that node's kubelet.
      if (!getPath(pod, ["metadata", "deletionGracePeriodSeconds"])) return;
      const eviction = {
        apiVersion: "policy/v1",
        kind: "Eviction",
        metadata: { name: metadata.name, namespace: metadata.namespace },
        deleteOptions: { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } },
      };
      await client.create(PODS, eviction, { ...write, subresource: "eviction" });
    } else if (isStartable(pod)) {
      const status = statusOf(pod, clock.date().toISOString());
      const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status };
      await client.patch(PODS, metadata, patch, { ...write, subresource: "status" });
    }
  });
  const namespaces: Informer = new Informer({
    ...options,
    resource: NAMESPACES,
    onChange: (_before, after) => after && pods.revisit(after.metadata.name),
  });
  await Promise.all([namespaces.run(options.signal), pods.ended, simulateVolumes(options)]);
}

function isStartable(pod: KubeObject): boolean {
  return getKey(pod.status, "phase") === "Pending" && asList(getKey(pod.spec, "schedulingGates")).length === 0;
}

function phaseOf({ metadata }: KubeObject): Phase {
  const fails = metadata.annotations?.[OUTCOME_ANNOTATION] === "fail";
  const isJobs = metadata.ownerReferences?.some(({ kind, controller }) => controller && kind === "Job");
  if (isJobs) return fails ? "Failed" : "Succeeded";
  return fails ? "Crashing" : "Running";
}

function statusOf(pod: KubeObject, now: string): JsonObject {
  const phase = phaseOf(pod);
  const ready = phase === "Running" ? "True" : "False";
  const listed = (field: string) => asList(getKey(pod.spec, field));
  const conditions = { PodScheduled: "True", Initialized: "True", ContainersReady: ready, Ready: ready };
  return {
    phase: phase === "Crashing" ? "Running" : phase,
    message: "Simulated: no container runs",
    startTime: now,
    conditions: Object.entries(conditions).map(([type, status]) => ({ type, status, lastTransitionTime: now })),
    initContainerStatuses: listed("initContainers").map((container) => {
      const isRunningSidecar = phase === "Running" && getKey(container, "restartPolicy") === "Always";
      return containerStatus(container, isRunningSidecar ? "Running" : "Succeeded", now);
    }),
    containerStatuses: listed("containers").map((container) => containerStatus(container, phase, now)),
  };
}

function containerStatus(container: Json, phase: Phase, now: string): JsonObject {
  const running = phase === "Running";
  const ending = phase === "Failed" ? { exitCode: 1, reason: "Error" } : { exitCode: 0, reason: "Completed" };
  const state = running
    ? { running: { startedAt: now } }
    : { terminated: { ...ending, startedAt: now, finishedAt: now } };
  return {
    name: getKey(container, "name"),
    image: getKey(container, "image"),
    imageID: "",
    ready: running,
    started: running,
    restartCount: 0,
    state: phase === "Crashing" ? { waiting: { reason: "CrashLoopBackOff" } } : state,
  };
}
