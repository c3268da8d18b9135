import { builtinType, openBuiltinType } from "./builtin-kinds-types.ts";
import { KINDS } from "./builtin-kinds.generated.ts";
import type { FieldType } from "./field-type.ts";
import type { ApiResource } from "./objects.ts";
import type { KindInfo } from "./openapi.ts";

/** What is left out matches anything. The core group is `""`. */
export interface KindQuery {
  group?: string;
  version?: string;
  kind?: string;
  plural?: string;
}

// Each group's versions are in order of preference.
const ROWS = KINDS.map(([group, version, kind, plural, namespaced, hasStatus, definition]) => ({
  definition,
  info: { resource: { group, version, kind, plural, namespaced, hasStatus }, type: builtinType(definition) },
}));
const GROUPS = new Set(KINDS.map(([group]) => group));

export function keyOfQuery({ group = "*", version = "*", kind = "*", plural = "*" }: KindQuery): string {
  return `${group}/${version}/${kind}/${plural}`;
}

export function matchesQuery(resource: ApiResource, query: KindQuery): boolean {
  const { group = resource.group, version = resource.version, kind = resource.kind, plural = resource.plural } = query;
  return group === resource.group && version === resource.version && kind === resource.kind &&
    plural === resource.plural;
}

/** The kinds that match, each at its group's preferred version unless the query names one. */
export function findBuiltinKinds(query: KindQuery): KindInfo[] {
  const matching = ROWS.map(({ info }) => info).filter(({ resource }) => matchesQuery(resource, query));
  const byKind = Map.groupBy(matching, ({ resource }) => `${resource.group}/${resource.kind}`);
  return Array.from(byKind.values(), ([preferred]) => preferred!);
}

/** A kind that is known to be built in, at its preferred version. */
export function builtinResource(kind: string, group?: string): ApiResource {
  return findBuiltinKinds({ kind, group })[0]!.resource;
}

/** The type of a kind on a live server, which may know fields that the table doesn't. */
export function servedBuiltinType(resource: ApiResource): FieldType | undefined {
  const row = ROWS.find(({ info }) => matchesQuery(info.resource, resource));
  return row && openBuiltinType(row.definition);
}

/** Whether Kubernetes itself serves the group. Many CRDs' groups also end in `k8s.io`. */
export function isBuiltinGroup(group: string): boolean {
  return GROUPS.has(group);
}

export function builtinKindNames(): string[] {
  return [...new Set(KINDS.map(([, , kind]) => kind))].sort();
}
