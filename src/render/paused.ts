// The `Paused` condition, and what is said of a paused CR.
import type { Json } from "../common/json.ts";
import type { DeclaredStatus } from "../compile/status.ts";
import type { ApiResource, KubeObject } from "../kube/objects.ts";
import { conditionOf } from "../metadata/conditions.ts";
import { commandOn, isPaused, PAUSED_ANNOTATION } from "../metadata/requests.ts";

export const PAUSED = "Paused";
/** A Katalog or another operator may have a condition of this type too, so these reasons are what marks ours. */
export const PAUSED_REASON = "PausedByAnnotation";
export const MISSPELT_REASON = "InvalidPauseAnnotation";

const LONGEST_QUOTE = 40;

export function isOurPauseReason(reason: Json | undefined): boolean {
  return reason === PAUSED_REASON || reason === MISSPELT_REASON;
}

export function declaresPaused({ conditions }: DeclaredStatus): boolean {
  return conditions.some(({ type }) => type === PAUSED);
}

/** Whether the CR has a `Paused` condition that says something else than ours does. */
export function hasOtherPaused(cr: KubeObject): boolean {
  const condition = conditionOf(cr, PAUSED);
  return !!condition && !isOurPauseReason(condition.reason);
}

/** `holdsDeletion` says that the CR has our finalizer. */
export function pausedMessage(cr: KubeObject, resource: ApiResource, holdsDeletion: boolean): string {
  const what = holdsDeletion && cr.metadata.deletionTimestamp
    ? "It is paused, so its deletion waits until it is resumed"
    : `It is paused, so nothing is created, changed or repaired${holdsDeletion ? ", and a deletion would wait" : ""}`;
  return `${what}. To resume, run: ${commandOn("resume", resource, cr)}`;
}

/** What is wrong with the CR's annotation, if it is neither "true" nor "false". */
export function misspeltPause(cr: KubeObject): string | undefined {
  const value = cr.metadata.annotations?.[PAUSED_ANNOTATION];
  if (value === undefined || value === "false" || isPaused(cr)) return undefined;
  const quoted = JSON.stringify(value.slice(0, LONGEST_QUOTE));
  return `It is not paused: the annotation ${PAUSED_ANNOTATION} must be "true" or "false", not ${quoted}`;
}
