// RBAC names resources, whereas a Katalog mostly names kinds.
import { type Diagnostics, quote } from "../katalog/diagnostics.ts";
import type { Entry } from "../katalog/katalog.ts";
import { pluralOf } from "../katalog/schema/names.ts";
import { nodeAt, type Origin, toJson } from "../katalog/source.ts";
import { findBuiltinKinds, type KindQuery, matchesQuery } from "../kube/builtin-kinds.ts";
import type { ApiResource } from "../kube/objects.ts";
import { kindsOfCrd } from "../kube/openapi.ts";

export type Kind = Pick<ApiResource, "group" | "plural" | "namespaced" | "hasStatus">;

/** Warns and gives undefined if the kind's API group is unknown. */
export type ResolveKind = (query: KindQuery, origin: Origin) => Kind | undefined;

/** `served` is the cluster's kinds, or empty if there is no cluster to ask. */
export function kindResolver(
  entries: readonly Entry[],
  served: readonly ApiResource[],
  diagnostics: Diagnostics,
): ResolveKind {
  const supplied = entries.flatMap(({ crd }) => crd ? kindsOfCrd(crd).map(({ resource }) => resource) : []);
  return (written, origin) => {
    // Rules don't tell versions apart.
    const query = { ...written, version: undefined };
    if (!query.kind && !query.plural) return undefined;
    const matches = (resource: ApiResource) => matchesQuery(resource, query);
    const known = supplied.find(matches) ?? findBuiltinKinds(query)[0]?.resource ?? served.find(matches);
    return known ?? assume(query, origin, entries, diagnostics);
  };
}

function assume(
  query: KindQuery,
  origin: Origin,
  entries: readonly Entry[],
  diagnostics: Diagnostics,
): Kind | undefined {
  const own = entries.filter(({ apiTypes }) =>
    (query.kind ? apiTypes.kind === query.kind : apiTypes.plural === query.plural) &&
    (query.group === undefined || apiTypes.group === query.group)
  );
  const group = query.group ?? own.find(({ apiTypes }) => apiTypes.group !== undefined)?.apiTypes.group;
  const label = query.kind ?? query.plural!;
  if (group === undefined) {
    diagnostics.warning(origin, `The group of ${label} is unknown, so no rule covers it`, "Name its API group");
    return undefined;
  }
  let plural = query.plural ?? own.find(({ apiTypes }) => apiTypes.plural)?.apiTypes.plural;
  if (!plural) {
    plural = pluralOf(label);
    const hint = own.length > 0 ? 'Set "plural" in "apiTypes"' : 'Compare it with "kubectl api-resources"';
    diagnostics.warning(origin, `The plural of ${label} is guessed to be ${quote(plural)}`, hint);
  }
  const isClusterScoped = own.map(({ node }) => nodeAt(node, "namespaced")).some((flag) => flag && !toJson(flag));
  return { group, plural, namespaced: !isClusterScoped, hasStatus: true };
}
