// Reads `fieldsV1`, the tree in which the API server records which fields a manager owns.
import {
  asObject,
  entriesOf,
  getKey,
  getPath,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
  parseJson,
  withPath,
} from "../common/json.ts";
import type { KubeObject, ManagedFieldsEntry } from "../kube/objects.ts";

/** The way to a field in `fieldsV1`. */
export type Steps = readonly string[];

/** For a path that passes through no list. */
export function stepsOf(path: readonly string[]): Steps {
  return path.map((key) => `f:${key}`);
}

export function applyEntryOf(object: KubeObject, manager: string): ManagedFieldsEntry | undefined {
  return object.metadata.managedFields?.find((entry) => entry.manager === manager && entry.operation === "Apply");
}

/** A leaf owns its whole value. */
export function isLeaf(fields: JsonObject): boolean {
  for (const _ in fields) return false;
  return true;
}

/** The key fields that a `k:{…}` step names. */
export function keyFieldsOf(step: string): JsonObject {
  return asObject(parseJson(step.slice(2)));
}

/** Whether a step names this list item. A key field that the item leaves out has the server's default. */
export function namesItem(step: string, item: Json): boolean {
  if (step.startsWith("v:")) return jsonEqual(parseJson(step.slice(2)), item);
  if (!step.startsWith("k:")) return false;
  return entriesOf(keyFieldsOf(step)).every(([key, value]) => {
    const written = getKey(item, key) ?? (key === "protocol" ? "TCP" : value);
    return jsonEqual(written, value);
  });
}

export function stepOfItem(fields: JsonObject, item: Json): string | undefined {
  return Object.keys(fields).find((step) => namesItem(step, item));
}

/** Values that hold nothing are never recorded as owned. */
export function isHollow(value: Json): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return value === null || (isObject(value) && entriesOf(value).every(([, item]) => isHollow(item)));
}

const NEVER_OWNED = new Set(["apiVersion", "kind", "metadata.name", "metadata.namespace"]);

/** The paths in `desired` that `fields` no longer covers, because someone changed or removed them. */
export function lostFields(fields: JsonObject, desired: Json, path = "", lost: string[] = []): string[] {
  const parts = Array.isArray(desired)
    ? desired.map((item, index) => ({ item, step: stepOfItem(fields, item), path: `${path}[${index}]` }))
    : entriesOf(asObject(desired)).map(([key, item]) => ({
      item,
      step: `f:${key}`,
      path: path ? `${path}.${key}` : key,
    }));
  for (const part of parts) {
    const owned = part.step === undefined ? undefined : getKey(fields, part.step);
    if (isObject(owned)) {
      if (!isLeaf(owned)) lostFields(owned, part.item, part.path, lost);
    } else if (isObject(part.item) && !Array.isArray(desired)) lostFields({}, part.item, part.path, lost);
    else if (!isHollow(part.item) && !NEVER_OWNED.has(part.path)) lost.push(part.path);
  }
  return lost;
}

/**
 * A free-form map that lost all our keys is recorded just like a value that we own whole. This tells the two apart,
 * by marking the first as a map with no owned keys.
 */
export function markEmptiedMaps(fields: JsonObject, live: Json | undefined, others: readonly JsonObject[]): JsonObject {
  if (isLeaf(fields)) {
    const isEmptied = isObject(live) && (isLeaf(live) || others.some((other) => !isLeaf(other)));
    return isEmptied ? { ".": {} } : fields;
  }
  return Object.fromEntries(
    entriesOf(fields).map(([step, below]) => [
      step,
      markEmptiedMaps(asObject(below), valueAtStep(live, step), others.map((other) => other[step]).filter(isObject)),
    ]),
  );
}

export function valueAtStep(value: Json | undefined, step: string): Json | undefined {
  if (Array.isArray(value)) return value.find((item) => namesItem(step, item));
  return step.startsWith("f:") ? getKey(value, step.slice(2)) : undefined;
}

/** As a path for people, with each list item by its keys. */
export function describeSteps(steps: Steps): string {
  const keysOf = (step: string) => step.startsWith("k:") ? Object.values(keyFieldsOf(step)).join("/") : step.slice(2);
  return steps.map((step) => step.startsWith("f:") ? `.${step.slice(2)}` : `[${keysOf(step)}]`).join("").slice(1);
}

export function valueAt(root: Json, steps: Steps): Json | undefined {
  return steps.reduce<Json | undefined>(valueAtStep, root);
}

/** The part of `value` that `fields` owns, with the keys of the list items on the way. */
export function ownedPart(value: Json, fields: JsonObject): Json {
  if (isLeaf(fields)) return value;
  if (Array.isArray(value)) {
    return value.flatMap((item) => {
      const step = stepOfItem(fields, item);
      if (step === undefined) return [];
      const part = ownedPart(item, asObject(fields[step]));
      return [step.startsWith("k:") ? { ...keyFieldsOf(step), ...asObject(part) } : part];
    });
  }
  return Object.fromEntries(
    entriesOf(asObject(value)).flatMap(([key, item]) => {
      const below = fields[`f:${key}`];
      return isObject(below) ? [[key, ownedPart(item, below)]] : [];
    }),
  );
}

/** The topmost of `fields` that `value` doesn't have. */
export function* fieldsBeyond(fields: JsonObject, value: Json, steps: Steps = []): Generator<Steps> {
  for (const [step, below] of entriesOf(fields)) {
    if (step === ".") continue;
    const part = valueAtStep(value, step);
    if (part === undefined) yield [...steps, step];
    else yield* fieldsBeyond(asObject(below), part, [...steps, step]);
  }
}

/** `fields` without those at `paths` of `object`. One inside an atomic value stays. */
export function withoutPaths(
  fields: JsonObject,
  object: JsonObject,
  paths: readonly (readonly string[])[],
): JsonObject {
  return paths.reduce((rest, path) => {
    const steps = stepsTo(path, object, rest);
    return steps?.length === path.length ? withoutField(rest, steps) : rest;
  }, fields);
}

/** Parents that are left empty go too, since an empty node would claim the whole value. */
function withoutField(fields: JsonObject, steps: Steps): JsonObject {
  const rest = withPath(fields, steps, undefined);
  const parent = steps.slice(0, -1);
  const isEmptied = parent.length > 0 && Object.keys(asObject(getPath(rest, parent))).every((step) => step === ".");
  return isEmptied ? withoutField(rest, parent) : rest;
}

/** The steps that lead to a path of `object`, or to the atomic value that it is a part of, if `fields` has either. */
export function stepsTo(path: readonly string[], object: JsonObject, fields: JsonObject): Steps | undefined {
  const steps: string[] = [];
  for (const [depth, key] of path.entries()) {
    if (depth > 0 && isLeaf(fields)) break;
    const parent = getPath(object, path.slice(0, depth));
    const step = Array.isArray(parent) ? stepOfItem(fields, getPath(parent, [key]) ?? null) : `f:${key}`;
    const below = step === undefined ? undefined : fields[step];
    if (!isObject(below)) return undefined;
    steps.push(step!);
    fields = below;
  }
  return steps;
}

export function conditionFieldsOf(entry: ManagedFieldsEntry | undefined): JsonObject | undefined {
  return getPath(entry?.fieldsV1, ["f:status", "f:conditions"]) as JsonObject | undefined;
}
