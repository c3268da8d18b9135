import { getPath, isObject, type Json } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { compileTemplate, MissingValueError, printValue, type Template } from "../template/mod.ts";
import { fitLabel } from "./names.ts";
import { hasCondition, unreadiness } from "./readiness.ts";

function isKubeObject(value: Json): value is KubeObject {
  return isObject(value) && typeof value.apiVersion === "string" && isObject(value.metadata);
}

function isReady(object: Json): boolean {
  return Array.isArray(object) ? object.every(isReady) : isKubeObject(object) && !unreadiness(object);
}

function readyReplicas(object: Json): Json {
  return getPath(object, ["status", "readyReplicas"]) ?? getPath(object, ["status", "numberReady"]) ?? 0;
}

function allReplicasReady(object: Json): boolean {
  const wanted = getPath(object, ["spec", "replicas"]) ?? getPath(object, ["status", "desiredNumberScheduled"]) ?? 1;
  return isObject(object) && Number(readyReplicas(object)) >= Number(wanted);
}

function dnsName(name: Json): string {
  if (name === null) {
    throw new MissingValueError('The argument of "dnsName" is missing: give it a default');
  }
  return fitLabel(printValue(name));
}

/** The functions that know about Kubernetes. Those on objects take nil, which is an object that isn't there yet. */
const FUNCTIONS: Readonly<Record<string, (...args: Json[]) => Json>> = {
  dnsName,
  isReady,
  readyReplicas,
  allReplicasReady,
  resourceExists: (object) => isObject(object),
  phase: (object) => getPath(object, ["status", "phase"]) ?? "",
  jobSucceeded: (job) => hasCondition(job, "Complete"),
  jobFailed: (job) => hasCondition(job, "Failed"),
  hasCondition: (first, second, ...rest) => {
    // The object may come first, or last from a pipeline.
    const args = [first, second, ...rest];
    const [type = "", status] = args.filter((arg) => typeof arg === "string");
    return hasCondition(args.find(isObject), type, status);
  },
};

export function compileKatalogTemplate(source: string): Template {
  return compileTemplate(source, { functions: FUNCTIONS });
}
