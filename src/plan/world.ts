import type { KindQuery } from "../kube/builtin-kinds.ts";
import type { KubeObject, ObjectName } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { Meter } from "../template/mod.ts";
import type { Marks } from "./marks.ts";

export interface ObjectQuery {
  namespace?: string;
  name?: string;
  labels?: Record<string, string>;
}

/** What a render may know of the cluster, for one CR. Caches answer it live, and files answer it offline. */
export interface World {
  readonly marks: Marks;
  /** The CR's own kind. */
  readonly kind: KindInfo;
  /** Set where the runtime works in these namespaces only. */
  readonly namespaces?: readonly string[];
  /** Set where a render may have to give way to other work. */
  readonly meter?: Meter;
  /** Undefined if the kind isn't installed. */
  findKind(query: KindQuery): KindInfo | undefined;
  /** The object of that name, if it is this CR's child. */
  child(kind: KindInfo, name: ObjectName): KubeObject | undefined;
  /** Objects that belong to someone else. */
  read(kind: KindInfo, query: ObjectQuery): KubeObject[];
  /** Whether this runtime writes the kind's status, so that an object with none isn't ready yet. */
  reportsStatus(kind: KindInfo): boolean;
}

export function matchesQuery({ metadata }: KubeObject, { name, namespace, labels = {} }: ObjectQuery): boolean {
  return (name === undefined || metadata.name === name) &&
    (namespace === undefined || metadata.namespace === namespace) &&
    Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value);
}
