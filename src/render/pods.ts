// The pods of a workload that has `enrich: [pods]`.
import { getKey, type JsonObject } from "../common/json.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import { ANY } from "../kube/field-type.ts";
import type { KubeObject } from "../kube/objects.ts";
import { controlledKind, POD, selectedLabel } from "../metadata/controlled.ts";
import { groupKindOfObject } from "../metadata/marks.ts";
import { POD_OF_KIND } from "../metadata/pods.ts";
import type { World } from "./world.ts";

const BY_NAME = new Intl.Collator("en", { numeric: true });
/** A case may give any count. */
const MOST_SIMULATED = 1_000;

/** `workload` as templates see it. */
export function withPods(workload: KubeObject, world: World): KubeObject {
  if (!POD_OF_KIND.has(groupKindOfObject(workload))) return workload;
  const pods = (world.podsOf?.(workload) ?? podsUnder(workload, world)).map(asShown);
  world.meter?.(10 * pods.length);
  return { ...workload, pods: pods.sort((a, b) => BY_NAME.compare(a.metadata.name, b.metadata.name)) };
}

function podsUnder(object: KubeObject, world: World): KubeObject[] {
  const groupKind = groupKindOfObject(object);
  if (groupKind === POD) return [object];
  const { namespace, uid } = object.metadata;
  if (!uid) return [];
  const kind = { resource: builtinResource(controlledKind(groupKind)), type: ANY };
  const controlled = world.read(kind, { namespace, controller: { uid, label: selectedLabel(object) } });
  return controlled.flatMap((one) => podsUnder(one, world));
}

function asShown({ metadata, spec, status }: KubeObject): KubeObject {
  const { name, namespace, uid, labels, creationTimestamp, deletionTimestamp } = metadata ?? {};
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace, uid, labels, creationTimestamp, deletionTimestamp },
    spec: { nodeName: getKey(spec, "nodeName") },
    status,
  };
}

/** Where there is no cluster: those that the workload lists as `pods`, or else as many as its status counts. */
export function simulatedPods(workload: KubeObject): KubeObject[] {
  const { metadata: { name, namespace }, pods, status } = workload;
  if (groupKindOfObject(workload) === POD) return [workload];
  if (Array.isArray(pods)) return pods as KubeObject[];
  const count = (...fields: string[]) => Math.max(...fields.map((field) => Number(getKey(status, field)) || 0));
  const ready = count("readyReplicas", "availableReplicas", "numberReady", "ready");
  const length = Math.min(Math.max(ready, count("replicas", "currentNumberScheduled", "active")), MOST_SIMULATED);
  return Array.from({ length }, (_, index) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `${name}-${index}`, namespace, uid: `${name}-${index}` },
    status: runningStatus(index < ready),
  }));
}

function runningStatus(isReady: boolean): JsonObject {
  return { phase: "Running", conditions: [{ type: "Ready", status: isReady ? "True" : "False" }] };
}
