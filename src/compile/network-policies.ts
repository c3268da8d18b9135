// What the Katalog alone tells of NetworkPolicies without `podSelector`, and of the pods that they would select.
import { partOf, type Path } from "../expression/expression.ts";
import { NETWORK_POLICY } from "../expression/access-limits.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Entry } from "../katalog/katalog.ts";
import { NAMESPACE } from "../metadata/marks.ts";
import { POD_OF_KIND } from "../metadata/pods.ts";
import { type ChildDeclaration, declaredKind, declaresKind, literalGroupKind } from "./child-declaration.ts";

export const POD_SELECTOR: Path = ["spec", "podSelector"];

export function lacksPodSelector({ body, patch, shorthand }: ChildDeclaration): boolean {
  return !partOf(body, shorthand ? ["podSelector"] : POD_SELECTOR) && !partOf(patch, POD_SELECTOR);
}

/** An entry with a policy and no pods of its own most likely means the policy for other pods. */
export function checkPolicies(entry: Entry, children: readonly ChildDeclaration[], diagnostics: Diagnostics): void {
  const maySelectSome = entry.hooks || entry.apiTypes.kind === "Namespace" ||
    children.some((child) =>
      !declaredKind(child) || declaresKind(child, NAMESPACE) || POD_OF_KIND.has(literalGroupKind(child))
    );
  for (const child of maySelectSome ? [] : children) {
    if (!declaresKind(child, NETWORK_POLICY) || !lacksPodSelector(child)) continue;
    const message = `Without "podSelector" it selects the CR's own pods, and the entry declares none`;
    diagnostics.warning(child.origin, message, 'Write "podSelector: {}" to select every pod in the namespace');
  }
}
