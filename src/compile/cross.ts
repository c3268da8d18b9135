// Compiles `cross`: the objects, other than its children, that an entry's templates read.
import { suggestion } from "../common/suggest.ts";
import type { Compiler } from "../expression/compiler.ts";
import type { Place } from "../expression/errors.ts";
import { type Path, readsOf, type Value } from "../expression/expression.ts";
import type { Entry } from "../katalog/katalog.ts";
import { itemsAt, nodeAt, type SourceNode, textAt } from "../katalog/source.ts";
import type { KindQuery } from "../kube/builtin-kinds.ts";
import { splitApiVersion } from "../kube/objects.ts";

export interface CrossRead extends Place {
  readonly as: string;
  readonly kind: KindQuery;
  readonly name?: Value;
  readonly namespace?: Value;
  readonly matchLabels?: Value;
  /** What `matchLabels` gives, where a hook's client has checked it. A hook may list without any. */
  readonly labels?: Record<string, string>;
  readonly reads: readonly Path[];
}

/** The enabled entries, by name. */
export type Kinds = ReadonlyMap<string, Pick<Entry, "apiTypes">>;

export function compileCross(
  box: SourceNode | undefined,
  entries: Kinds,
  compiler: Compiler,
): CrossRead[] {
  const names = new Set<string>();
  return itemsAt(box, "cross").flatMap((node, index) => {
    const field = `cross[${index}]`;
    const kind = kindRead(node, entries, compiler);
    const as = textAt(node, "as");
    if (!as) return [];
    if (names.has(as)) compiler.diagnostics.error(node.origin, `Two reads are named "${as}"`, 'Set a different "as"');
    names.add(as);
    const [name, namespace, matchLabels] = ["name", "namespace", "matchLabels"].map((key) =>
      compiler.valueAt(nodeAt(node, "selector"), key, `${field}.selector`)
    );
    const reads = readsOf(name, namespace, matchLabels);
    return [{ field, origin: node.origin, as, kind, name, namespace, matchLabels, reads }];
  });
}

function kindRead(node: SourceNode, entries: Kinds, compiler: Compiler): KindQuery {
  const [crd, apiVersion] = [textAt(node, "crd"), textAt(node, "apiVersion")];
  if (crd === undefined) return { ...apiVersion && splitApiVersion(apiVersion), kind: textAt(node, "kind") };
  const entry = entries.get(crd);
  if (!entry) {
    const hint = suggestion(crd, entries.keys());
    compiler.diagnostics.error(nodeAt(node, "crd")?.origin, `No enabled entry is named "${crd}"`, hint);
  }
  return entry?.apiTypes ?? {};
}
