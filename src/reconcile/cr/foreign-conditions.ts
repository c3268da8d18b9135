// Tells the conditions that another operator writes from ours, so that we never overwrite one.
import { asList, asObject, getKey, getPath, type JsonObject } from "../../common/json.ts";
import { LEFT_OVER, OWN_CONDITIONS } from "../../compile/status.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf, conditionFieldsOf, namesItem } from "../../metadata/field-set.ts";
import { DEFAULT_INSTANCE, type Marks, marksOf } from "../../metadata/marks.ts";
import { REASONS } from "../../metadata/reasons.ts";
import { READY } from "../../render/status.ts";

const STATUS_MANAGER = marksOf(DEFAULT_INSTANCE).statusManager;

/** By type, with who writes each. An edit by hand is drift, and is put right. */
export function foreignConditions(cr: KubeObject, marks: Marks, mergesByType: boolean): Map<string, string> {
  const conditions = asList(getKey(cr.status, "conditions")).map(asObject);
  const others = (cr.metadata.managedFields ?? []).filter((entry) =>
    entry.manager !== marks.statusManager && !entry.manager?.startsWith("kubectl") && conditionFieldsOf(entry)
  );
  const hasWritten = !!getPath(applyEntryOf(cr, marks.statusManager)?.fieldsV1, ["f:status", "f:observedGeneration"]);
  const foreign = new Map<string, string>();
  for (const condition of conditions) {
    const writer = others.find((entry) =>
      !mergesByType || Object.keys(conditionFieldsOf(entry)!).some((step) => namesItem(step, condition))
    )?.manager;
    const type = String(condition.type);
    // A list that is one value has one owner, so there only the wording tells.
    const isForeign = writer && !hasWritten && isActiveInstance(cr, writer) ||
      (OWN_CONDITIONS.includes(type)
        ? (!!writer || !mergesByType) && !hasOurWording(condition, conditions, !!writer)
        : !!writer && mergesByType);
    if (isForeign) foreign.set(type, writer ? `"${writer}"` : "another operator");
  }
  return foreign;
}

/** A runtime with another `--instance` words its conditions as we do. */
function isActiveInstance({ metadata }: KubeObject, manager: string): boolean {
  const instance = manager.slice(STATUS_MANAGER.length + 1) || DEFAULT_INSTANCE;
  return manager.startsWith(STATUS_MANAGER) && !!metadata.finalizers?.includes(marksOf(instance).finalizer);
}

function hasOurWording(
  { type, reason, message }: JsonObject,
  all: readonly JsonObject[],
  isDisputed: boolean,
): boolean {
  if (type === LEFT_OVER) return reason === LEFT_OVER;
  if (reason === READY.reason) return type === READY.type && message === READY.message;
  // Others have reasons such as `Waiting` too, but we always give the same words in two conditions.
  const isRepeated = all.some((other) => other.type !== type && other.reason === reason && other.message === message);
  return REASONS.some((known) => known === reason) && (isRepeated || !isDisputed || type !== READY.type);
}
