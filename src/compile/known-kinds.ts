// The kinds that are known without a cluster: those of the Katalog's own CRDs, and the built-in ones.
import type { Entry } from "../katalog/katalog.ts";
import { findBuiltinKinds, type KindQuery } from "../kube/builtin-kinds.ts";
import { type KindInfo, kindsOfCrd } from "../kube/openapi.ts";

/** Undefined where the kind's schema isn't known. */
export type FindKind = (query: KindQuery) => KindInfo | undefined;

export function keyOfKind({ group, version, kind, plural }: KindQuery): string {
  return JSON.stringify([group, version, kind, plural]);
}

/** Parts that either leaves out match anything. */
export function matchesKind(query: KindQuery, known: KindQuery): boolean {
  return (["group", "version", "kind", "plural"] as const).every((part) =>
    query[part] === undefined || known[part] === undefined || query[part] === known[part]
  );
}

/** Converts a schema only when its kind is asked for, and remembers each answer. */
export function kindFinder(revisions: readonly { readonly entry: Entry }[]): FindKind {
  const suppliers = revisions.map(({ entry }) => entry).filter(({ crd }) => crd);
  const byKind = Map.groupBy(suppliers, ({ apiTypes }) => apiTypes.kind);
  const found = new Map<string, KindInfo | undefined>();
  return (query) => {
    const key = keyOfKind(query);
    if (!found.has(key) && (query.kind ?? query.plural)) {
      const declared = (query.kind ? byKind.get(query.kind) ?? [] : suppliers)
        .filter(({ apiTypes }) => matchesKind({ ...query, version: undefined }, apiTypes))
        .flatMap(({ crd }) => kindsOfCrd(crd!));
      found.set(key, declared.find(({ resource }) => matchesKind(query, resource)) ?? findBuiltinKinds(query)[0]);
    }
    return found.get(key);
  };
}
