import { topologicalOrder } from "../common/graph.ts";
import { suggestion } from "../common/suggest.ts";
import { guardReads, literalText, type Path, readsOf } from "../expression/expression.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { pluralOf } from "../katalog/schema/names.ts";
import { findBuiltinKinds } from "../kube/builtin-kinds.ts";
import { type Behaviour, type ChildDeclaration, declaredKind } from "./child-declaration.ts";

/** A declaration, with the declarations that it depends on. */
export interface LinkedChild extends ChildDeclaration {
  /** Those that must be ready first. */
  readonly awaited: readonly LinkedChild[];
  /** For each `.children` key that its contents read, the declarations that can supply it. */
  readonly suppliers: readonly (readonly LinkedChild[])[];
  /** Every declaration that it reads, in conditions too. */
  readonly inputs: readonly LinkedChild[];
  /** Those in `restartOn`. */
  readonly watched?: readonly LinkedChild[];
  /** The one that signs its `tls`. */
  readonly authority?: LinkedChild;
}

export function identityReads(child: ChildDeclaration): Path[] {
  return readsOf(child.apiVersion, child.kind, child.name, child.namespace, child.toNamespaces, child.forEach?.over);
}

function contentReads(child: ChildDeclaration): Path[] {
  return [...identityReads(child), ...readsOf(child.body, child.patch)];
}

export function childReads(child: ChildDeclaration): Path[] {
  return [...contentReads(child), ...guardReads(child.guard), ...readsOf(child.readyWhen, child.rotateAfter)];
}

/** The keys under which a declaration's kind appears in `.children`: singular, then plural. */
function kindKeys(child: ChildDeclaration): string[] {
  const kind = declaredKind(child);
  if (!kind || child.isAuthority) return [];
  return [kind.kind.toLowerCase(), findBuiltinKinds(kind)[0]?.resource.plural ?? pluralOf(kind.kind)];
}

/** The declarations that `.children.<key>` may give. An id hides a kind of the same name. */
export function suppliersOf<T extends ChildDeclaration>(key: string, children: readonly T[]): T[] {
  const byId = children.filter((child) => child.id === key);
  return byId.length > 0 ? byId : children.filter((child) => kindKeys(child).includes(key));
}

export function childKeys(children: readonly ChildDeclaration[]): string[] {
  return [...new Set(children.flatMap((child) => [...child.id ? [child.id] : [], ...kindKeys(child)]))];
}

function keysRead(reads: readonly Path[]): string[] {
  return [...new Set(reads.flatMap(([root, key]) => root === "children" && key !== undefined ? [key] : []))];
}

/** Resolves `after` and `.children`. The result keeps the declared order; `order` puts each after its dependencies. */
export function linkChildren(
  declared: readonly ChildDeclaration[],
  diagnostics: Diagnostics,
  /** The keys of `.children` that a child depends on by way of calls. */
  behindCalls: (child: ChildDeclaration) => readonly string[] = () => [],
): { children: LinkedChild[]; order: LinkedChild[] } {
  const children = declared.map((child) => ({
    ...child,
    awaited: [] as LinkedChild[],
    suppliers: [] as LinkedChild[][],
    inputs: [] as LinkedChild[],
    watched: [] as LinkedChild[],
    authority: undefined as LinkedChild | undefined,
  }));
  const hardEdges = new Map<LinkedChild, LinkedChild[]>();
  for (const [index, child] of children.entries()) {
    const twin = children.find((other) => other.id === child.id && other.block === child.block);
    if (child.id && twin !== child) {
      diagnostics.error(child.origin, `The id "${child.id}" is also used by ${twin?.field}`);
    }
    const others = (key: string) =>
      suppliersOf(key, children).filter((other) => other !== child && !(child.id && other.id === child.id));
    child.authority = child.tls && children[index - 1];
    child.awaited = awaitedBy(child, children, diagnostics).concat(child.authority ?? []);
    child.watched = awaitedBy({ after: child.restartOn ?? [] }, children, diagnostics);
    const contentKeys = keysRead(contentReads(child));
    child.suppliers = contentKeys.map(others).filter((group) => group.length > 0);
    const keys = keysRead([...contentReads(child), ...guardReads(child.guard)]);
    child.inputs = keys.flatMap(others);
    const named = child.inputs.filter((other) => other.id && keys.includes(other.id));
    const sole = contentKeys.filter((key) => suppliersOf(key, children).length === 1).flatMap(others);
    const asked = behindCalls(declared[index]!).flatMap(others);
    child.inputs.push(...asked);
    hardEdges.set(child, [...child.awaited, ...child.watched, ...named, ...sole, ...asked]);
  }
  const { order, cycle } = topologicalOrder<LinkedChild>(children, (child) => hardEdges.get(child)!);
  if (cycle) {
    const names = cycle.map((child) => child.id ?? child.field).join(" → ");
    const hint = 'Remove one "after", "restartOn" or .children read';
    diagnostics.error(cycle[0]!.origin, `Children wait for each other: ${names}`, hint);
    return { children, order: children };
  }
  // A kind key may stand for several children, so it orders them only where that makes no cycle.
  const soft = topologicalOrder<LinkedChild>(children, (child) => [...hardEdges.get(child)!, ...child.inputs]);
  return { children, order: soft.order ?? order };
}

export function awaitedBy(
  { after }: Pick<Behaviour, "after">,
  children: LinkedChild[],
  diagnostics: Diagnostics,
): LinkedChild[] {
  return after.flatMap((value) => {
    const id = literalText(value) ?? "";
    const found = children.filter((other) => other.id === id);
    if (found.length === 0) {
      const hint = suggestion(id, children.flatMap((other) => other.id ?? [])) ?? 'Give the other child an "id"';
      diagnostics.error(value.origin, `No child has the id "${id}"`, hint);
    }
    return found;
  });
}
