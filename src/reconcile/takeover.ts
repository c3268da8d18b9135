// Apply can't remove what another manager put in place of our fields. This moves such fields to us, so that it can.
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
} from "../common/json.ts";
import type { StatusCause } from "../kube/errors.ts";
import type { KubeObject, ManagedFieldsEntry } from "../kube/objects.ts";
import { startsWith } from "../plan/field-path.ts";
import { mergeOver } from "../plan/merge.ts";
import { applyEntryOf, isLeaf, keyFieldsOf, namesItem, stepOfItem, valueAtStep } from "./field-set.ts";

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

/** Whether a list item is one of ours under a new key, such as a renamed container. `live` must be untrimmed. */
export function isReplacement({ steps, lostItems }: Suspect, live: KubeObject): boolean {
  const step = steps.at(-1)!;
  if (lostItems.length === 0 || !step.startsWith("k:")) return false;
  const list = steps.slice(0, -1).reduce<Json | undefined>(valueAtStep, live);
  // A pod can't be without a container, so the only one must have taken the place of ours.
  if (steps.at(-2) === "f:containers" && asList(list).length === 1) return true;
  const item = valueAtStep(list, step);
  const keys = keyFieldsOf(step);
  return lostItems.some((lost) =>
    entriesOf(asObject(lost)).some(([key, value]) => !(key in keys) && jsonEqual(value, getKey(item, key)))
  );
}

/** Whether the server's complaint is about the map or list that holds the suspect. */
export function isBlamed({ steps }: Suspect, causes: readonly StatusCause[]): boolean {
  const parent = steps.slice(0, -1).filter((step) => step.startsWith("f:")).map((step) => step.slice(2));
  return causes.some(({ field = "" }) => {
    const blamed = field.replace(/\[[^\]]*\]/g, "").split(".");
    return startsWith(blamed, parent) && blamed.length <= parent.length + 1;
  });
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
