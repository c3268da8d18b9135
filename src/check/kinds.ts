import { nearest } from "../common/suggest.ts";
import { declaredKind } from "../compile/child-declaration.ts";
import { everyChild } from "../compile/operations/operation.ts";
import type { Revision } from "../compile/revision.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { type Origin, originOfKey } from "../katalog/source.ts";
import { builtinKindNames, findBuiltinKinds, isBuiltinGroup, type KindQuery } from "../kube/builtin-kinds.ts";
import { apiVersionOf } from "../kube/objects.ts";

/** Groups that Kubernetes once served, and that manifests are still copied from. */
const RETIRED_GROUPS = ["extensions"];

/** Every kind whose schema the checks of an entry would use. */
export function kindsNamed(revision: Revision): { query: KindQuery; origin: Origin; isOptional?: boolean }[] {
  const { entry: { apiTypes, node }, cross } = revision;
  return [
    { query: apiTypes, origin: originOfKey(node, "apiTypes") },
    ...[...everyChild(revision), ...revision.patches].flatMap((child) => {
      const query = declaredKind(child);
      return query ? [{ query, origin: child.kind!.origin, isOptional: child.optional }] : [];
    }),
    ...[...cross, ...revision.hookReads].map(({ kind, origin }) => ({ query: kind, origin })),
  ].filter(({ query }) => query.kind ?? ("plural" in query && query.plural));
}

export function describeKind({ group, version, kind, plural }: KindQuery): string {
  const name = kind ?? plural ?? "";
  return group === undefined || version === undefined ? name : `${name} (${apiVersionOf({ group, version })})`;
}

/** Warns of a kind that looks built in and isn't in the table, which a newer cluster may serve all the same. */
export function reportUnknownKind(query: KindQuery, origin: Origin, diagnostics: Diagnostics): void {
  const { group, kind = query.plural ?? "" } = query;
  if (group !== undefined && !isBuiltinGroup(group) && !RETIRED_GROUPS.includes(group)) return;
  const [meant] = findBuiltinKinds({ kind: nearest(kind, builtinKindNames()) ?? kind });
  if (!meant) return;
  const hint = `Did you mean ${describeKind(meant.resource)}?`;
  diagnostics.warning(origin, `No built-in kind is known as ${describeKind(query)}`, hint);
}
