import type { ApiResource } from "../kube/objects.ts";
import { selectorOfName } from "../kube/paths.ts";
import { groupKindOf } from "../metadata/marks.ts";
import { nameProblem } from "../metadata/names.ts";
import type { ObjectQuery } from "../render/world.ts";
import type { WatchSpec } from "./watch-pool.ts";

const LABEL_KEY = /^([a-z\d]([a-z\d.-]{0,251}[a-z\d])?\/)?[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/;
const LABEL_VALUE = /^([A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?)?$/;

/**
 * A query as the API server takes it, for a runtime that works in `ours`. A CR may have supplied the query, so it is
 * checked before it goes in a selector. Undefined if it can match nothing.
 */
export function selectionFor(
  resource: ApiResource,
  { name, namespace, labels = {} }: ObjectQuery,
  ours: readonly string[] | undefined,
): Pick<WatchSpec, "namespaces" | "fieldSelector" | "labelSelector"> | undefined {
  if (name !== undefined && nameProblem(name, groupKindOf(resource))) return undefined;
  if (!Object.entries(labels).every(([key, value]) => LABEL_KEY.test(key) && LABEL_VALUE.test(value))) return undefined;
  return {
    namespaces: !resource.namespaced ? undefined : namespace === undefined ? ours : [namespace],
    fieldSelector: name && selectorOfName(name),
    labelSelector: Object.entries(labels).map(([key, value]) => `${key}=${value}`).join(",") || undefined,
  };
}
