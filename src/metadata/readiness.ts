// Whether an object is ready. The rules are those of kstatus, and docs/readiness.md lists where they differ.
import { getKey, type Json, type JsonObject } from "../common/json.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { typeAt } from "../kube/field-type.ts";
import { type KubeObject, splitApiVersion } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { ROLLING, RULES } from "./builtin-readiness.ts";
import { conditionOf, conditionsOf, explain, failure, hasCondition, type Unready, UNSEEN } from "./conditions.ts";
import { groupKindOfObject, JOB } from "./marks.ts";
import { isPaused } from "./requests.ts";

/** What a kind's definition says about how its objects report. */
export interface Reporting {
  /** What an object must have before it is ready. */
  readonly awaits?: "Ready" | "any report";
  /** Without a status subresource, writing a report raises the generation past the one that it is about. */
  readonly raisesGeneration?: boolean;
}

/** `isOurs` says that this runtime writes the kind's conditions. */
export function reportingOf({ resource, type, isUnpublished }: KindInfo, isOurs: boolean): Reporting {
  if (isBuiltinGroup(resource.group)) return {};
  const status = typeAt(type, ["status"]);
  // A schema that isn't published yet may turn out to have them.
  const hasConditions = isUnpublished
    ? resource.hasStatus
    : status?.type === "object" && status.fields.has("conditions");
  return { awaits: isOurs ? "Ready" : hasConditions ? "any report" : undefined, raisesGeneration: !resource.hasStatus };
}

/** Most kinds that have no `Ready` say the same with one of these. Of any other, we can't tell whether True is good. */
const LIKE_READY = [
  "Accepted",
  "Available",
  "Complete",
  "Established",
  "Healthy",
  "Programmed",
  "Reconciled",
  "Succeeded",
  "Synced",
];

/** The conditions that must be True. */
function requiredOf(object: KubeObject): JsonObject[] {
  const ready = conditionOf(object, "Ready");
  if (ready || isBuiltinGroup(splitApiVersion(object.apiVersion).group)) return ready ? [ready] : [];
  return conditionsOf(object).filter(({ type }) => LIKE_READY.includes(String(type)));
}

/** Some controllers write it as text. */
function observedIn(report: Json | undefined): number | undefined {
  const observed = getKey(report, "observedGeneration");
  return typeof observed === "number" || (typeof observed === "string" && /^\d+$/.test(observed))
    ? Number(observed)
    : undefined;
}

/** Whether its status is about another generation than the present one. */
export function hasOldReport(object: KubeObject, { raisesGeneration }: Reporting = {}): boolean {
  const { generation } = object.metadata;
  const isOld = (observed: number | undefined) =>
    observed !== undefined && observed !== (generation ?? observed) &&
    !(raisesGeneration && observed + 1 === generation);
  if (isOld(observedIn(object.status))) return true;
  if (RULES[groupKindOfObject(object)]) return false;
  const conditions = conditionsOf(object);
  const alarms = conditions.filter(({ type, status }) =>
    status === "True" && (type === "Stalled" || type === "Reconciling")
  );
  // In a condition, 0 stands for a field that wasn't set.
  const generationsOf = (some: JsonObject[]) => some.flatMap((condition) => observedIn(condition) || []);
  const all = observedIn(object.status) === undefined ? generationsOf(conditions) : [];
  return generationsOf([...requiredOf(object), ...alarms]).some(isOld) || (all.length > 0 && all.every(isOld));
}

function byConditions(object: KubeObject, { awaits }: Reporting): Unready | undefined {
  const unmet = requiredOf(object).find(({ status }) => status !== "True");
  if (!conditionOf(object, "Ready") && hasCondition(object, "Failed")) return failure(object, "Failed", "failed");
  if (unmet) {
    const type = String(unmet.type);
    return { why: explain(object, type, type === "Ready" ? "is not ready" : `is not ${type}`) };
  }
  if (awaits === "Ready" && !conditionOf(object, "Ready")) return UNSEEN;
  const isSilent = conditionsOf(object).length === 0 && observedIn(object.status) === undefined;
  if (awaits && isSilent) return { why: 'has reported no condition yet. If its kind never does, give it "readyWhen"' };
}

/** A Job that has succeeded doesn't count, since its work is done and its record will say so once it has gone. */
export function isLeaving(object: KubeObject): boolean {
  return !!object.metadata.deletionTimestamp &&
    !(groupKindOfObject(object) === JOB && hasCondition(object, "Complete"));
}

/** Undefined means ready. */
export function unreadiness(object: KubeObject, reporting: Reporting = {}): Unready | undefined {
  if (isLeaving(object)) return { why: "is being deleted" };
  if (isPaused(object) && !isBuiltinGroup(splitApiVersion(object.apiVersion).group)) {
    const isUnseen = hasOldReport(object, reporting) || (reporting.awaits && !conditionOf(object, "Ready"));
    if (isUnseen) return { why: "is paused" };
  }
  // A workload is seen within moments, which is worth no status write of its own.
  if (hasOldReport(object, reporting)) return groupKindOfObject(object).startsWith("apps/") ? ROLLING : UNSEEN;
  if (hasCondition(object, "Stalled")) return failure(object, "Stalled", "is stalled");
  const rule = RULES[groupKindOfObject(object)];
  const unready = rule ? rule(object) : byConditions(object, reporting);
  if (unready || !hasCondition(object, "Reconciling")) return unready;
  return { why: explain(object, "Reconciling", "is reconciling") };
}
