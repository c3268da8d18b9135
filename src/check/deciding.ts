// What decides which children exist. A mistake there doesn't fail a render: it prunes.
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { ChildDeclaration } from "../compile/child-declaration.ts";
import { guardReads, type Path, readsOf, type Value } from "../expression/expression.ts";
import type { Revision } from "../compile/revision.ts";

/** The values that say which object a child is. */
export function identityOf({ apiVersion, kind, name, namespace, toNamespaces, source }: ChildDeclaration): Value[] {
  return [apiVersion, kind, name, namespace, toNamespaces, source?.name].flatMap((value) => value ?? []);
}

export function decidingReads(child: ChildDeclaration): Path[] {
  return [...readsOf(...identityOf(child), child.forEach?.over), ...guardReads(child.guard)];
}

/** Only a host can tell, since a program that embeds the runtime brings hooks that no Katalog names. */
export function checkHookReads(
  revisions: readonly Revision[],
  hooked: readonly string[],
  diagnostics: Diagnostics,
): void {
  for (const { entry, children, onDelete } of revisions) {
    if (entry.hooks || hooked.includes(entry.name)) continue;
    for (const child of [...children, ...onDelete.jobs]) {
      if (!decidingReads(child).some(([root]) => root === "hook")) continue;
      const message = `".hook" decides whether ${child.field} exists, but the entry has no hooks`;
      diagnostics.error(child.origin, message, 'Add "operatorBox.hooks", or take ".hook" out of the child');
    }
  }
}
