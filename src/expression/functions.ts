import { asList, getPath, isObject, type Json } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { hasCondition } from "../metadata/conditions.ts";
import { fitLabel } from "../metadata/names.ts";
import { type Reporting, unreadiness } from "../metadata/readiness.ts";
import {
  type Budget,
  compileTemplate,
  COPY,
  type Escape,
  fixed,
  type Functions,
  measure,
  MissingValueError,
  printValue,
  type Template,
  variadic,
} from "../template/mod.ts";
import { labelSelector } from "./label-selector.ts";
import { RenderBudget } from "./render-budget.ts";
import { TIME_FUNCTIONS, unixTime } from "./time.ts";
import { POD_FUNCTIONS } from "./pod-functions.ts";

const MATCHING = { item: 10, character: 0.5, writes: true };

export function reportingFor({ apiVersion, kind }: KubeObject, budget: Budget): Reporting | undefined {
  return budget instanceof RenderBudget ? budget.reporting.get(`${apiVersion} ${kind}`) : undefined;
}

export function isKubeObject(value: Json): value is KubeObject {
  return isObject(value) && typeof value.apiVersion === "string" && isObject(value.metadata);
}

/** What the rules of readiness read. A CR can put anything there, in a field that looks like an object. */
const JUDGED = [["apiVersion"], ["kind"], ["metadata", "generation"], ["spec", "replicas"], ["status"]];

function payToJudge(object: Json, budget: Budget): void {
  budget.step(10);
  measure(JUDGED.map((path) => getPath(object, path) ?? null), budget);
}

function isReady(root: Json, budget: Budget): boolean {
  const pending = [root];
  for (const object of pending) {
    if (Array.isArray(object)) {
      budget.step(object.length + 1);
      for (const item of object) pending.push(item);
    } else {
      payToJudge(object, budget);
      if (!isKubeObject(object) || unreadiness(object, reportingFor(object, budget))) return false;
    }
  }
  return true;
}

function readyReplicas(object: Json): Json {
  return getPath(object, ["status", "readyReplicas"]) ?? getPath(object, ["status", "numberReady"]) ?? 0;
}

function allReplicasReady(object: Json, budget: Budget): boolean {
  payToJudge(object, budget);
  const wanted = getPath(object, ["spec", "replicas"]) ?? getPath(object, ["status", "desiredNumberScheduled"]) ?? 1;
  return isObject(object) && Number(readyReplicas(object)) >= Number(wanted);
}

function isInCondition(object: Json | undefined, type: string, budget: Budget, status?: string): boolean {
  const { length } = asList(getPath(object, ["status", "conditions"]));
  budget.step(2 + length * (1 + type.length * COPY) + (status?.length ?? 0) * COPY);
  return hasCondition(object, type, status);
}

function dnsName(name: Json, budget: Budget): string {
  if (name === null) throw new MissingValueError('The argument of "dnsName" is missing: give it a default');
  const text = printValue(name, budget);
  budget.step(50 + 1.5 * text.length);
  return fitLabel(text);
}

/** The functions that know about Kubernetes. Those on objects take nil, which is an object that isn't there yet. */
export const KUBERNETES_FUNCTIONS: Functions = {
  dnsName: fixed(["any"], dnsName),
  labelSelector: fixed(["any"], (given, budget) => {
    // Of a whole object, only the selector is read.
    measure(isKubeObject(given) ? getPath(given, ["spec", "selector"]) ?? null : given, budget, MATCHING);
    return labelSelector(given);
  }),
  isReady: fixed(["any"], isReady),
  readyReplicas: fixed(["any"], readyReplicas),
  allReplicasReady: fixed(["any"], allReplicasReady),
  ...POD_FUNCTIONS,
  resourceExists: fixed(["any"], (object) => isObject(object)),
  phase: fixed(["any"], (object) => getPath(object, ["status", "phase"]) ?? ""),
  jobSucceeded: fixed(["any"], (job, budget) => isInCondition(job, "Complete", budget)),
  jobFailed: fixed(["any"], (job, budget) => isInCondition(job, "Failed", budget)),
  hasCondition: variadic(["any", "any"], "any", (first, second, rest, budget) => {
    // The object may come first, or last from a pipeline.
    const args = [first, second, ...rest];
    const [type = "", status] = args.filter((arg) => typeof arg === "string");
    return isInCondition(args.find(isObject), type, budget, status);
  }),
};

/** Those that look into an object's status. */
export const STATUS_FUNCTIONS: ReadonlySet<string> = new Set(
  Object.keys(KUBERNETES_FUNCTIONS).filter((name) => name !== "dnsName" && name !== "resourceExists"),
);

const KATALOG_FUNCTIONS: Functions = { ...KUBERNETES_FUNCTIONS, ...TIME_FUNCTIONS, unixTime };

export function compileKatalogTemplate(source: string, escape?: Escape): Template {
  return compileTemplate(source, { functions: KATALOG_FUNCTIONS, escape });
}
