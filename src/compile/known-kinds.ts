// The kinds that are known without a cluster: those of the Katalog's own CRDs, and the built-in ones.
import type { Entry } from "../katalog/katalog.ts";
import { findBuiltinKinds, type KindQuery } from "../kube/builtin-kinds.ts";
import { type KindInfo, kindsOfCrd } from "../kube/openapi.ts";

/** Undefined where the kind's schema isn't known. */
export type FindKind = (query: KindQuery) => KindInfo | undefined;

export function keyOfKind({ group, version, kind, plural }: KindQuery): string {
  return JSON.stringify([group, version, kind, plural]);
}

const PARTS = ["group", "version", "kind", "plural"] as const;

/** Parts that either leaves out match anything. */
export function matchesKind(query: KindQuery, known: KindQuery): boolean {
  return PARTS.every((part) => query[part] === undefined || known[part] === undefined || query[part] === known[part]);
}

/** Finds the items for a kind in any version, in their order, without going through those of other kinds. */
export function indexByKind<T>(items: readonly T[], kindOf: (item: T) => KindQuery): (query: KindQuery) => T[] {
  const kinds = items.map(kindOf);
  const indexes = PARTS.map((part) => ({ part, positions: Map.groupBy(kinds.keys(), (at) => kinds[at]![part]) }));
  return (versioned) => {
    const query = { ...versioned, version: undefined };
    // Start from the part that rules out most. An item that leaves the part out matches too.
    const [fewest] = indexes.filter(({ part }) => query[part] !== undefined)
      .map(({ part, positions }) => [positions.get(query[part]) ?? [], positions.get(undefined) ?? []] as const)
      .sort((a, b) => a[0].length + a[1].length - b[0].length - b[1].length);
    return (fewest?.flat() ?? [...kinds.keys()]).sort((a, b) => a - b)
      .filter((at) => matchesKind(query, kinds[at]!)).map((at) => items[at]!);
  };
}

/** Converts a schema only when its kind is asked for, and remembers each answer. */
export function kindFinder(revisions: readonly { readonly entry: Entry }[]): FindKind {
  const suppliersOf = indexByKind(revisions.filter(({ entry }) => entry.crd), ({ entry }) => entry.apiTypes);
  const found = new Map<string, KindInfo | undefined>();
  return (query) => {
    const key = keyOfKind(query);
    if (!found.has(key) && (query.kind ?? query.plural)) {
      const declared = suppliersOf(query).flatMap(({ entry }) => kindsOfCrd(entry.crd!));
      found.set(key, declared.find(({ resource }) => matchesKind(query, resource)) ?? findBuiltinKinds(query)[0]);
    }
    return found.get(key);
  };
}
