// Apply can't remove what another manager put in place of our fields. This moves such fields to us, so that it can.
import { startsWith } from "../../common/field-path.ts";
import {
  asList,
  asObject,
  entriesOf,
  getKey,
  getPath,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
  withPath,
} from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type { StatusCause } from "../../kube/errors.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../kube/objects.ts";
import {
  applyEntryOf,
  isLeaf,
  keyFieldsOf,
  namesItem,
  stepOfItem,
  subtract,
  valueAtStep,
} from "../../metadata/field-set.ts";

/** Another manager's field or list item, beside one of ours that is gone. It may just be an addition. */
export interface Suspect {
  /** Its steps in `fieldsV1`. */
  readonly steps: readonly string[];
  /** For a list item: the items of ours that the list has lost. */
  readonly lostItems: readonly Json[];
}

export function findSuspects(live: KubeObject, desired: KubeObject, manager: string): Suspect[] {
  const ours = applyEntryOf(live, manager);
  const theirs = (live.metadata.managedFields ?? []).filter((entry) => isRival(entry, ours, desired));
  const { metadata: _, ...content } = desired;
  return [...walk(content, asObject(ours?.fieldsV1), theirs.map(({ fieldsV1 }) => asObject(fieldsV1)), [])];
}

function isRival(entry: ManagedFieldsEntry, ours: ManagedFieldsEntry | undefined, desired: KubeObject): boolean {
  return entry !== ours && entry.apiVersion === desired.apiVersion && entry.subresource !== "status";
}

function* walk(desired: Json, ours: JsonObject, theirs: JsonObject[], steps: string[]): Generator<Suspect> {
  const theirSteps = [...new Set(theirs.flatMap((fields) => Object.keys(fields)))].filter((step) => step !== ".");
  if (theirSteps.length === 0) return;
  const parts = Array.isArray(desired)
    ? desired.map((item) => ({
      item,
      step: stepOfItem(ours, item) ?? theirSteps.find((step) => namesItem(step, item)),
    }))
    : entriesOf(asObject(desired)).map(([key, item]) => ({ item, step: `f:${key}` }));
  const lost = parts.filter(({ step }) => step === undefined || (!Array.isArray(desired) && !ours[step]));
  if (lost.length > 0 && steps.length > 0) {
    const lostItems = Array.isArray(desired) ? lost.map(({ item }) => item) : [];
    for (const step of theirSteps) {
      if (!parts.some((part) => part.step === step)) yield { steps: [...steps, step], lostItems };
    }
  }
  for (const { item, step } of parts) {
    if (step === undefined) continue;
    yield* walk(item, asObject(ours[step]), theirs.map((fields) => fields[step]).filter(isObject), [...steps, step]);
  }
}

/** The suspects that are list items of ours under a new key, such as a renamed container. `live` must be untrimmed. */
export function findReplacements(suspects: readonly Suspect[], live: KubeObject): Suspect[] {
  // An apply can only add to our list, and unrelated variables often have the same value.
  const candidates = suspects.filter(({ steps }) =>
    steps.at(-1)!.startsWith("k:") && steps.at(-2) !== "f:env" &&
    live.metadata.managedFields?.some(({ operation, fieldsV1 }) => operation === "Update" && getPath(fieldsV1, steps))
  );
  const lostItems = new Set(candidates.flatMap(({ lostItems }) => lostItems));
  // Each lost item has one replacement at most: the first, since additions go at the end.
  return [...lostItems].flatMap((lost) =>
    candidates.filter((suspect) => suspect.lostItems.includes(lost) && standsFor(suspect, lost, live))
      .sort((a, b) => positionOf(a, live) - positionOf(b, live)).slice(0, 1)
  );
}

function valueAt(live: KubeObject, steps: readonly string[]): Json | undefined {
  return steps.reduce<Json | undefined>(valueAtStep, live);
}

function positionOf({ steps }: Suspect, live: KubeObject): number {
  return asList(valueAt(live, steps.slice(0, -1))).findIndex((item) => namesItem(steps.at(-1)!, item));
}

function standsFor({ steps }: Suspect, lost: Json, live: KubeObject): boolean {
  // A pod can't be without a container, so the only one must have taken the place of ours.
  if (steps.at(-2) === "f:containers" && asList(valueAt(live, steps.slice(0, -1))).length === 1) return true;
  const keys = keyFieldsOf(steps.at(-1)!);
  const others = entriesOf(asObject(lost)).filter(([key]) => !(key in keys));
  // The server adds defaults inside maps and lists, so plain values decide where there are any.
  const plain = others.filter(([, value]) => typeof value !== "object");
  const telling = plain.length > 0 ? plain : others;
  return telling.length > 0 && telling.every(([key, value]) => jsonEqual(value, getKey(valueAt(live, steps), key)));
}

/** Whether the server's complaint is about the suspect, or the map or list that holds it. `live` must be untrimmed. */
export function isBlamed({ steps, lostItems }: Suspect, causes: readonly StatusCause[], live: KubeObject): boolean {
  const parent = steps.slice(0, -1).filter((step) => step.startsWith("f:")).map((step) => step.slice(2));
  return causes.some(({ field = "" }) => {
    const blamed = field.replace(/\[[^\]]*\]/g, "").split(".");
    if (!startsWith(blamed, parent) || blamed.length > parent.length + 1) return false;
    const key = blamed[parent.length];
    if (lostItems.length === 0 || key === undefined) return true;
    // Two items clash over a field that both have the same, or that one of them lacks.
    const theirs = getKey(valueAt(live, steps), key);
    return lostItems.map((lost) => getKey(lost, key))
      .some((ours) => ours === undefined || theirs === undefined || jsonEqual(ours, theirs));
  });
}

/**
 * After `managedFields` are wiped, the server credits every field to a stand-in, which would keep those that we later
 * drop from ever being removed. This gives the entries without its share in our fields, if it has any.
 */
export function withoutStandIn(live: KubeObject, manager: string): ManagedFieldsEntry[] | undefined {
  const entries = live.metadata.managedFields ?? [];
  const standIn = entries.find((entry) => entry.manager === "before-first-apply");
  if (!standIn) return undefined;
  const fieldsV1 = subtract(asObject(standIn.fieldsV1), asObject(applyEntryOf(live, manager)?.fieldsV1));
  if (jsonEqual(fieldsV1, standIn.fieldsV1)) return undefined;
  return entries.flatMap((entry) => entry !== standIn ? [entry] : isLeaf(fieldsV1) ? [] : [{ ...entry, fieldsV1 }]);
}

/** The `managedFields` of `live`, with the suspects moved into our entry. */
export function withSuspectsMoved(
  live: KubeObject,
  desired: KubeObject,
  suspects: readonly Suspect[],
  manager: string,
): ManagedFieldsEntry[] {
  const ours = applyEntryOf(live, manager);
  let taken = asObject(ours?.fieldsV1);
  const others = (live.metadata.managedFields ?? []).filter((entry) => entry !== ours).map((entry) => {
    if (!isRival(entry, ours, desired)) return entry;
    let fields = asObject(entry.fieldsV1);
    for (const { steps } of suspects) {
      const moved = getPath(fields, steps);
      if (!isObject(moved)) continue;
      taken = withPath(taken, steps, mergeOver(asObject(getPath(taken, steps)), moved));
      fields = without(fields, steps);
    }
    return { ...entry, fieldsV1: fields };
  });
  const entry = {
    manager,
    operation: "Apply",
    apiVersion: desired.apiVersion,
    fieldsType: "FieldsV1",
    ...ours,
    fieldsV1: taken,
  };
  return [entry, ...others.filter(({ fieldsV1 }) => !isLeaf(asObject(fieldsV1)))];
}

/** Parents that are left empty go too, since an empty node would claim the whole value. */
function without(fields: JsonObject, steps: readonly string[]): JsonObject {
  const rest = withPath(fields, steps, undefined);
  const parent = steps.slice(0, -1);
  return parent.length > 0 && isLeaf(asObject(getPath(rest, parent))) ? without(rest, parent) : rest;
}
