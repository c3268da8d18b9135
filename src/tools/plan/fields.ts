// Compares two objects field by field.
import { isObject, type Json, jsonEqual, withPath } from "../../common/json.ts";
import { type Leaves, leavesOf } from "../../common/leaves.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { HASH_ANNOTATION, INPUTS_LABEL, ONCE_LABEL, PLACE_LABEL, SECRET_FIELDS_LABEL } from "../../metadata/marks.ts";

/** A side is absent where the field is. */
export type FieldChange = {
  path: string;
  old?: Json;
  new?: Json;
  masked?: boolean;
};

const BOOKKEEPING = [PLACE_LABEL, ONCE_LABEL, INPUTS_LABEL, SECRET_FIELDS_LABEL];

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
