// Tells how a child differs from its manifest.
import { shortHash } from "../../common/hash.ts";
import { asObject, canonicalJson } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf, lostFields } from "../../metadata/field-set.ts";
import { HASH_ANNOTATION, type Marks } from "../../metadata/marks.ts";
import type { Desired } from "../../render/desired.ts";

const HASH_FIELD = `metadata.annotations.${HASH_ANNOTATION}`;

type Difference = { is: "outdated" } | { is: "drifted"; fields: string[] };

/**
 * Drift is read from `managedFields`, never from values: the server defaults and normalises those, but a field leaves
 * our entry only when someone changes or removes it. `settled` is an `ownershipHash` that an apply can't improve on.
 */
export function differenceOf(
  marks: Marks,
  live: KubeObject,
  desired: Desired,
  settled?: string,
): Difference | undefined {
  const fields = lostFields(asObject(applyEntryOf(live, marks.manager)?.fieldsV1), desired.managed);
  if (live.metadata.annotations?.[HASH_ANNOTATION] !== desired.hash) {
    // A hash that we didn't write is no sign of a new template: someone has replaced the whole object.
    return fields.includes(HASH_FIELD) ? { is: "drifted", fields } : { is: "outdated" };
  }
  if (fields.length === 0 || (settled && settled === ownershipHash(marks, live, desired))) return undefined;
  return { is: "drifted", fields };
}

export function ownershipHash({ manager }: Marks, live: KubeObject, desired: Desired): string {
  return shortHash(desired.hash + canonicalJson(applyEntryOf(live, manager)?.fieldsV1 ?? null));
}

export function explainDrift(
  { manager }: Marks,
  live: KubeObject,
  desired: Desired,
  fields: readonly string[],
): { drift: string; reason: string; symptom: string } {
  const rival = rivalOf(live, desired.managed, fields);
  // If the rival is the runtime, someone removed our labels or reference, and a patch of ours put them back.
  const isOwnPatch = rival === manager;
  const drift = `${fields.slice(0, 3).join(", ")} changed by ${rival && !isOwnPatch ? `"${rival}"` : "another client"}`;
  const symptom = isOwnPatch
    ? "keeps being deleted or unlabelled, or losing its owner"
    : `keeps having ${drift}. Stop that, or list the field in "ignore"`;
  return { drift, reason: `it had ${drift}`, symptom };
}

/** The manager that now holds one of the `lost` fields of `desired`. One that only removed a field leaves no trace. */
function rivalOf(live: KubeObject, desired: KubeObject, lost: readonly string[]): string | undefined {
  return live.metadata.managedFields?.find(({ fieldsV1 }) => {
    const lacking = lostFields(asObject(fieldsV1), desired);
    return lost.some((field) => !lacking.some((path) => field.startsWith(path)));
  })?.manager;
}
