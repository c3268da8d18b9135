// The template functions on the pods that `enrich: [pods]` adds to a workload.
import { UserError } from "../common/errors.ts";
import { asList, getKey, getPath, isObject, type Json, type JsonObject } from "../common/json.ts";
import { hasCondition } from "../metadata/conditions.ts";
import { type Budget, fixed, type Functions, measure } from "../template/mod.ts";

export const ENRICH_HINT = 'Give that child "enrich: [pods]"';

/** Between two waits, such a container shows as running or ended, and it mustn't seem to recover each time. */
const RESTARTS_OF_A_LOOP = 3;

/** Takes a workload, a pod, a list or a map of either, or nil. */
function podsIn(root: Json, budget: Budget): JsonObject[] {
  const pods: JsonObject[] = [];
  const pending = [root];
  for (const value of pending) {
    budget.step(2);
    if (value === null) continue;
    if (typeof value !== "object") throw new UserError("Expected a workload or its pods");
    if (isObject(value) && value.kind === "Pod") {
      measure(value.status ?? null, budget);
      pods.push(value);
      continue;
    }
    const inner = isObject(value) && typeof value.kind === "string" ? value.pods : Object.values(value);
    if (!Array.isArray(inner)) throw new UserError(`The pods of that object are not known. ${ENRICH_HINT}`);
    for (const item of inner) pending.push(item ?? null);
  }
  return pods;
}

function isStaying(pod: JsonObject): boolean {
  return !getPath(pod, ["metadata", "deletionTimestamp"]);
}

function isCrashing(container: Json): boolean {
  if (getPath(container, ["state", "waiting", "reason"]) === "CrashLoopBackOff") return true;
  const isWell = getKey(container, "ready") === true || getPath(container, ["state", "terminated", "exitCode"]) === 0;
  return !isWell && Number(getKey(container, "restartCount")) >= RESTARTS_OF_A_LOOP;
}

function hasCrashingContainer({ status }: JsonObject): boolean {
  return ["initContainerStatuses", "containerStatuses"].some((list) => asList(getKey(status, list)).some(isCrashing));
}

export const POD_FUNCTIONS: Functions = {
  podCount: fixed(["any"], (workload, budget) => podsIn(workload, budget).length),
  readyPodCount: fixed(
    ["any"],
    (workload, budget) => podsIn(workload, budget).filter((pod) => isStaying(pod) && hasCondition(pod, "Ready")).length,
  ),
  hasCrashingPod: fixed(
    ["any"],
    (workload, budget) => podsIn(workload, budget).filter(isStaying).some(hasCrashingContainer),
  ),
};
