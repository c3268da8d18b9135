// Compares two objects field by field, and masks the values that may not be shown.
import { asList, asText, entriesOf, getKey, isObject, type Json, jsonEqual, withPath } from "../../common/json.ts";
import { type Leaves, leavesOf } from "../../common/leaves.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { HASH_ANNOTATION, INPUTS_LABEL, ONCE_LABEL, PLACE_LABEL, SECRET_FIELDS_LABEL } from "../../metadata/marks.ts";
import { MASK, type Mask } from "../../metadata/mask.ts";

const PUBLIC_IN_SECRET = /^(apiVersion|kind|type|immutable|metadata\.(labels|finalizers|ownerReferences))\b/;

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

/** Items are compared by name, which would hide that a list's order changes. A pod's template is then a new one. */
export function reorderings(before: Json | undefined, after: Json | undefined, path = ""): FieldChange[] {
  if (isObject(before) && isObject(after)) {
    return entriesOf(after).flatMap(([key, value]) =>
      reorderings(getKey(before, key), value, path ? `${path}.${key}` : key)
    );
  }
  const [old, next] = [before, after].map((list) =>
    new Map(asList(list).map((item) => [asText(getKey(item, "name")), item]))
  );
  const shared = (items: Map<string, Json>) =>
    [...items.keys()].filter((name) => name && old!.has(name) && next!.has(name));
  const order = { path: `${path} (order)`, old: shared(old!), new: shared(next!) };
  return [
    ...jsonEqual(order.old, order.new) ? [] : [order],
    ...order.new.flatMap((name) => reorderings(old!.get(name), next!.get(name), `${path}[${name}]`)),
  ];
}

/** What a Katalog can set on a child. The hash changes with all of it, and may be that of a Secret. */
export function contentOf({ metadata, status: _, ...rest }: KubeObject): Leaves {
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

/** Whether a field may be shown with this value. */
export type MayShow = (path: string, value: Json | undefined) => boolean;

export function isPublicInSecret(path: string): boolean {
  return PUBLIC_IN_SECRET.test(path);
}

/** `mayShowOld` judges the old value, which an earlier Katalog may have taken from a Secret. */
export function maskedChange(
  change: FieldChange,
  mask: Mask,
  mayShow: MayShow,
  mayShowOld: MayShow = () => true,
): FieldChange {
  const path = mask.text(change.path);
  const hide = (value: Json | undefined) => value === undefined ? undefined : MASK;
  if (mask.covers(change.new) || !mayShow(change.path, change.new)) {
    return { path, old: hide(change.old), new: hide(change.new), masked: true };
  }
  const showsOld = change.old === undefined || (!mask.covers(change.old) && mayShowOld(change.path, change.old));
  return showsOld ? { ...change, path } : { ...change, path, old: MASK, masked: true };
}
