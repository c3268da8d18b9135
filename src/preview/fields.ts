// Compares two objects field by field.
import { entriesOf, getKey, isObject, type Json, jsonEqual, withPath } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { HASH_ANNOTATION, INPUTS_LABEL, ONCE_LABEL, PLACE_LABEL } from "../plan/marks.ts";

/** A side is absent where the field is. */
export type FieldChange = {
  path: string;
  old?: Json;
  new?: Json;
  masked?: boolean;
};

export type Leaves = ReadonlyMap<string, Json>;

const BOOKKEEPING = [PLACE_LABEL, ONCE_LABEL, INPUTS_LABEL];
const PLAIN_KEY = /^[A-Za-z_][\w-]*$/;

/** Every scalar, list of scalars and empty map by its path. Items go by name if they can, so an insertion moves none. */
export function leavesOf(
  value: Json | undefined,
  path = "",
  leaves = new Map<string, Json>(),
): Leaves {
  if (isObject(value) && entriesOf(value).length > 0) {
    for (const [key, item] of entriesOf(value)) {
      leavesOf(
        item,
        path +
          (PLAIN_KEY.test(key) ? `${path && "."}${key}` : `[${JSON.stringify(key)}]`),
        leaves,
      );
    }
  } else if (Array.isArray(value) && value.some(isObject)) {
    const names = value.map((item) => getKey(item, "name"));
    const isNamed = names.every((name) => typeof name === "string") &&
      new Set(names).size === names.length;
    value.forEach((item, index) => leavesOf(item, `${path}[${isNamed ? names[index] : index}]`, leaves));
  } else if (value !== undefined && path) leaves.set(path, value);
  return leaves;
}

export function changesBetween(before: Leaves, after: Leaves): FieldChange[] {
  const paths = [...new Set([...before.keys(), ...after.keys()])].sort();
  // A map that gains its first key or loses its last is told of by that key.
  const isMerelyParent = (path: string) =>
    isObject(before.get(path) ?? after.get(path)) &&
    paths.some((other) => other.startsWith(`${path}.`) || other.startsWith(`${path}[`));
  return paths.filter((path) => !jsonEqual(before.get(path), after.get(path)) && !isMerelyParent(path))
    .map((path) => ({ path, old: before.get(path), new: after.get(path) }));
}

/** What a Katalog can set on a child. The hash changes with all of it, and may be that of a Secret. */
export function contentOf(
  { metadata, status: _, ...rest }: KubeObject,
): Leaves {
  const { labels = {}, annotations = {}, finalizers, ownerReferences } = metadata;
  const kept = {
    ...rest,
    metadata: {
      labels: Object.fromEntries(Object.entries(labels).filter(([key]) => !BOOKKEEPING.includes(key))),
      annotations: withPath(annotations, [HASH_ANNOTATION], undefined) ?? {},
      finalizers,
      ownerReferences: ownerReferences?.map(({ kind, name }) => `${kind} ${name}`),
    },
  };
  return leavesOf(kept);
}
