// Tells how a child differs from its manifest.
import { shortHash } from "../../common/hash.ts";
import { asList, asObject, canonicalJson, getKey, getPath, type Json } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf, describeSteps, lostFields } from "../../metadata/field-set.ts";
import { ADOPTED_LABEL, HASH_ANNOTATION, type Marks } from "../../metadata/marks.ts";
import { containersOf } from "../../metadata/pods.ts";
import type { Desired } from "../../render/desired.ts";
import { findRolledBack, rollbacksOf } from "./rollbacks.ts";

const HASH_FIELD = `metadata.annotations.${HASH_ANNOTATION}`;
const ORDER = "the order of ";

type Difference = { is: "outdated" } | { is: "drifted"; fields: string[] };

/**
 * Drift is read from `managedFields`, never from values: the server defaults and normalises those, but a field leaves
 * our entry only when someone changes or removes it. `settled` is a `settledHash`.
 */
export function differenceOf(
  marks: Marks,
  live: KubeObject,
  desired: Desired,
  settled?: string,
): Difference | undefined {
  const fields = driftedFields(marks, live, desired);
  const { labels, annotations } = live.metadata;
  if (annotations?.[HASH_ANNOTATION] !== desired.hash) {
    const isJustAdopted = labels?.[ADOPTED_LABEL] && !annotations?.[HASH_ANNOTATION];
    // A hash that we didn't write is no sign of a new template: someone has replaced the whole object.
    return fields.includes(HASH_FIELD) && !isJustAdopted ? { is: "drifted", fields } : { is: "outdated" };
  }
  if (fields.length === 0 || (settled && settled === settledHash(marks, live, desired))) return undefined;
  return { is: "drifted", fields };
}

/** Identifies the difference that an apply has left, if it has, because the server dropped or changed what was sent. */
export function settledHash(marks: Marks, live: KubeObject, desired: Desired): string | undefined {
  const fields = driftedFields(marks, live, desired);
  return fields.length > 0 ? shortHash(canonicalJson([desired.hash, fields])) : undefined;
}

function driftedFields({ manager }: Marks, live: KubeObject, desired: Desired): string[] {
  return [
    ...lostFields(asObject(applyEntryOf(live, manager)?.fieldsV1), desired.managed),
    ...findRolledBack(live, desired.managed, desired, manager).map(describeSteps),
    ...misorderedLists(live, desired.managed),
  ];
}

/** Reordering changes no ownership, though init containers run in order, and a variable reads those before it. */
function misorderedLists(live: KubeObject, managed: KubeObject): string[] {
  const namesIn = (list: Json | undefined) => asList(list).map((item) => getKey(item, "name"));
  function isMisordered(present: Json | undefined, wanted: Json | undefined): boolean {
    if (asList(wanted).length < 2) return false;
    const positions = new Map(namesIn(present).map((name, position) => [name, position]));
    const order = namesIn(wanted).flatMap((name) => positions.get(name) ?? []);
    return order.some((position, index) => position < (order[index - 1] ?? 0));
  }
  return containersOf(managed).flatMap(({ list, index, container }) => {
    const present = getPath(live, list);
    const twin = asList(present).find((other) => getKey(other, "name") === container.name);
    return [
      ...index === 0 && isMisordered(present, getPath(managed, list)) ? [list.join(".")] : [],
      ...isMisordered(getKey(twin, "env"), container.env) ? [`${list.join(".")}[${index}].env`] : [],
    ].map((path) => ORDER + path);
  });
}

export function explainDrift(
  { manager }: Marks,
  live: KubeObject,
  desired: Desired,
  fields: readonly string[],
): { drift: string; reason: string; symptom: string } {
  const rival = rollbacksOf(live, manager)[0]?.manager ??
    rivalOf(live, desired.managed, fields.filter((f) => !f.startsWith(ORDER)));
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
