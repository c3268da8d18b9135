// What every template of an entry sees of its operations.
import { formatTime } from "../../common/calendar.ts";
import { getPath, type Json, type JsonObject, withPath } from "../../common/json.ts";
import { type Operation, statusPathsOf, subjectOf } from "../../compile/operations/operation.ts";
import type { Revision } from "../../compile/revision.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { type Ledger, NO_LEDGER, standingIn } from "../../metadata/ledger.ts";
import type { World } from "../world.ts";

export function ledgerOf(world: World): Ledger {
  return world.ledger?.() ?? NO_LEDGER;
}

/** What the operation last succeeded with or first saw. Undefined until that is on record. */
export function settledValue(operation: Operation, ledger: Ledger): Json | undefined {
  const { subject, value } = standingIn(ledger, operation.name);
  return subject !== undefined && subject === subjectOf(operation) ? value : undefined;
}

/** The CR with `.operations`, the fields that steps have set, and the field that a run is changing as the run has it. */
export function withOperations({ operations }: Revision, cr: KubeObject, world: World): JsonObject {
  if (operations.length === 0) return cr;
  const ledger = ledgerOf(world);
  let data: JsonObject = statusPathsOf(operations)
    .reduce((object, path) => withPath(object, ["status", ...path], getPath(ledger.status, path)), cr);
  for (const operation of operations) {
    if (operation.trigger?.is !== "change") continue;
    const { run } = ledger;
    const pinned = run?.operation === operation.name
      ? run.to
      : world.showsSettled
      ? settledValue(operation, ledger)
      : undefined;
    if (pinned !== undefined) data = withPath(data, operation.trigger.path, pinned ?? undefined);
  }
  return { ...data, operations: Object.fromEntries(operations.map((one) => [one.name, shown(one, ledger, cr)])) };
}

function shown(operation: Operation, ledger: Ledger, cr: KubeObject): JsonObject {
  const { name, trigger } = operation;
  const { due, failure, lastSuccess } = standingIn(ledger, name);
  const settled = settledValue(operation, ledger);
  const first = trigger?.is === "change" ? getPath(cr, trigger.path) : trigger?.is === "rotation" ? 0 : undefined;
  return {
    state: ledger.run?.operation === name ? "Running" : due ? "Waiting" : failure ? "Failed" : "Idle",
    lastSuccess: lastSuccess === undefined ? undefined : formatTime(lastSuccess),
    value: (settled === undefined ? first : settled) ?? undefined,
  };
}
