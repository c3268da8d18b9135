// The values that decide which children exist. A wrong path there doesn't fail the render, but prunes live children.
import type { ChildDeclaration } from "../compile/child-declaration.ts";
import type { CrossRead } from "../compile/cross.ts";
import type { Revision } from "../compile/revision.ts";
import { guardReads, type Path, readsOf, type Value } from "../expression/expression.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";

/** The values that say which object a child is. */
export function identityOf({ apiVersion, kind, name, namespace, toNamespaces, source }: ChildDeclaration): Value[] {
  return [apiVersion, kind, name, namespace, toNamespaces, source?.name].flatMap((value) => value ?? []);
}

/** With what selects the objects in `cross` that it reads there, since one that isn't found counts as gone. */
export function existenceReads(child: ChildDeclaration, cross: readonly CrossRead[]): Path[] {
  const reads = [...readsOf(identityOf(child), child.forEach?.over), ...guardReads(child.guard)];
  // Each read may use the ones before it.
  for (const { as, reads: selecting } of cross.toReversed()) {
    if (reads.some(([root, key = as]) => root === "cross" && key === as)) reads.push(...selecting);
  }
  return reads;
}

/** `hooked` names the entries whose hooks are given in code, which the Katalog doesn't show. */
export function checkHookReads(all: readonly Revision[], hooked: readonly string[], diagnostics: Diagnostics): void {
  for (const { entry, children, cross, onDelete } of all) {
    if (entry.hooks || hooked.includes(entry.name)) continue;
    for (const child of [...children, ...onDelete.jobs]) {
      if (!existenceReads(child, cross).some(([root]) => root === "hook")) continue;
      const message = `".hook" decides whether ${child.field} exists, but the entry has no hooks`;
      diagnostics.error(child.origin, message, 'Add "operatorBox.hooks", or take ".hook" out of the child');
    }
  }
}
