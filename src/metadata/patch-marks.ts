// What a CR's patches leave on an object: a field manager, and an annotation with the values that they replaced.
import { shortHash } from "../common/hash.ts";
import { asList, asObject, type Json, jsonObjectIn, stringifyJson } from "../common/json.ts";
import type { KubeObject, ManagedFieldsEntry } from "../kube/objects.ts";
import type { Steps } from "./field-set.ts";
import { DEFAULT_INSTANCE, KEY_PREFIX, type Marks, type Owner } from "./marks.ts";

const MANAGER_PREFIX = "orkestra-patch-";

/** Which entry of `managedFields` this is. */
export type Writer = Pick<ManagedFieldsEntry, "manager" | "operation" | "apiVersion" | "subresource">;

/** A field that was there before a patch came to own it. */
export type Replaced = {
  readonly steps: Steps;
  /** Absent while the patch has left the value as it was. */
  readonly value?: Json;
  readonly writers: readonly Writer[];
};

/** Each CR has its own, so that several can share an object. */
export function patchManagerOf({ marks, owner }: { marks: Marks; owner: Owner }): string {
  return `${MANAGER_PREFIX}${owner.hash}${marks.instance === DEFAULT_INSTANCE ? "" : `-${marks.instance}`}`;
}

export function isPatchManager(manager: string | undefined): manager is string {
  return !!manager?.startsWith(MANAGER_PREFIX);
}

/** It is on the object, and not in a record, so that it is written with the patch and shared with other CRs'. */
export function replacedKeyOf(manager: string): string {
  return `${KEY_PREFIX}replaced-${shortHash(manager)}`;
}

export function replacedBy(manager: string, { metadata }: KubeObject): Replaced[] {
  const { fields } = jsonObjectIn(metadata.annotations?.[replacedKeyOf(manager)] ?? "{}") ?? {};
  return asList(fields).map(asObject).map(({ steps, value, writers }) => ({
    steps: asList(steps).map(String),
    value,
    writers: asList(writers).map(asObject) as Writer[],
  }));
}

export function formatReplaced(fields: readonly Replaced[]): string | undefined {
  return fields.length > 0
    ? stringifyJson({ fields: fields.map((one) => ({ ...one, steps: [...one.steps], writers: [...one.writers] })) })
    : undefined;
}
