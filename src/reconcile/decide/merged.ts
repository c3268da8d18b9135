// Works out the object that an apply would leave, were some fields removed in the same write. An apply can't do that.
import {
  asObject,
  entriesOf,
  getKey,
  isObject,
  type Json,
  type JsonObject,
  setKey,
  stringifyJson,
  withPath,
} from "../../common/json.ts";
import type { Path } from "../../expression/expression.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { isLeaf, keyFieldsOf, namesItem, type Steps, valueAtStep } from "../../metadata/field-set.ts";

export interface Merged {
  readonly object: KubeObject;
  /** The topmost paths of `object` that aren't in the body. */
  readonly extras: readonly Path[];
}

/** `live` must be untrimmed. Its `managedFields` show which values are atomic, and by which keys lists merge. */
export function merged(live: KubeObject, body: KubeObject, removals: readonly Steps[]): Merged {
  const sets = (live.metadata.managedFields ?? []).map(({ fieldsV1 }) => asObject(fieldsV1));
  const rest = removals.reduce<Json | undefined>((value, steps) => without(value, steps, body), live);
  const extras: Path[] = [];
  return { object: merge(rest, body, sets, [], extras) as KubeObject, extras };
}

/** A parent that is left empty goes too, unless the body has it. */
function without(value: Json | undefined, [step, ...below]: Steps, body: Json | undefined): Json | undefined {
  if (step === undefined) return undefined;
  const part = valueAtStep(value, step);
  if (part === undefined) return value;
  const key = Array.isArray(value) ? String(value.indexOf(part)) : step.slice(2);
  const rest = withPath({ value }, ["value", key], without(part, below, valueAtStep(body, step))).value;
  return body === undefined && Object.keys(rest ?? {}).length === 0 ? undefined : rest;
}

function merge(live: Json | undefined, body: Json, sets: JsonObject[], path: Path, extras: Path[]): Json {
  if (Array.isArray(live) && Array.isArray(body)) return mergeItems(live, body, sets, path, extras);
  const isAtomic = sets.length > 0 && sets.every(isLeaf);
  if (!isObject(live) || !isObject(body) || isAtomic) return body;
  const result = { ...live };
  for (const [key, value] of entriesOf(body)) {
    setKey(result, key, merge(getKey(live, key), value, setsBelow(sets, `f:${key}`), [...path, key], extras));
  }
  for (const [key] of entriesOf(live)) if (getKey(body, key) === undefined) extras.push([...path, key]);
  return result;
}

/** The body's items go in its order, and each of the others stays after the one that it followed. */
function mergeItems(live: Json[], body: Json[], sets: JsonObject[], path: Path, extras: Path[]): Json[] {
  const steps = sets.flatMap(Object.keys).filter((step) => step !== ".");
  if (!steps[0] || steps[0].startsWith("f:")) return body;
  const keys = steps[0].startsWith("k:") ? Object.keys(keyFieldsOf(steps[0])) : undefined;
  const stepOf = (item: Json) =>
    keys
      ? `k:${stringifyJson(Object.fromEntries(keys.map((key) => [key, getKey(item, key)])))}`
      : `v:${stringifyJson(item)}`;

  const slots: { ours?: Json; theirs?: Json }[] = body.map((ours) => ({ ours }));
  let next = 0;
  for (const theirs of live) {
    const at = slots.findIndex(({ ours }) => ours !== undefined && namesItem(stepOf(theirs), ours));
    if (at < 0) slots.splice(next++, 0, { theirs });
    else [slots[at]!.theirs, next] = [theirs, at + 1];
  }
  return slots.map(({ ours, theirs }, index) => {
    const here = [...path, String(index)];
    if (ours === undefined) extras.push(here);
    if (ours === undefined || theirs === undefined) return ours ?? theirs!;
    return merge(theirs, ours, setsBelow(sets, steps.find((step) => namesItem(step, theirs)) ?? ""), here, extras);
  });
}

function setsBelow(sets: readonly JsonObject[], step: string): JsonObject[] {
  return sets.map((fields) => fields[step]).filter(isObject);
}

/** A merge patch that makes `to` of `from`, or of any object that has no further fields. */
export function patchTo(to: JsonObject, from: JsonObject): JsonObject {
  const patch = { ...to };
  for (const [key, old] of entriesOf(from)) {
    const value = getKey(to, key);
    if (value === undefined) setKey(patch, key, null);
    else if (isObject(value) && isObject(old)) setKey(patch, key, patchTo(value, old));
  }
  return patch;
}
