import { type Place, RenderError } from "../expression/errors.ts";
import type { Value } from "../expression/expression.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { KubeObject } from "../kube/objects.ts";
import { compileRegex } from "../template/mod.ts";

interface NamespaceUse {
  namespace: string;
  /** Whether the Katalog's author picked it, rather than the CR's. */
  fixed: boolean;
  /** A `source` is read from; a `target` is written to. */
  role: "source" | "target";
  place: Place;
}

export function matchesAny(globs: readonly string[], name: string): boolean {
  return globs.some((glob) => {
    const pattern = glob.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("*", ".*").replaceAll("?", ".");
    return compileRegex(`^${pattern}$`).test(name);
  });
}

export function namespaceProblem(entry: Entry, cr: KubeObject, use: Omit<NamespaceUse, "place">): string | undefined {
  const { namespace, fixed, role } = use;
  if (fixed && role === "source") return undefined;
  if (matchesAny(entry.restrictedNamespaces, namespace)) return `Namespace "${namespace}" is in restrictedNamespaces`;
  if (entry.allowedNamespaces) {
    if (matchesAny(entry.allowedNamespaces, namespace)) return undefined;
    return `Namespace "${namespace}" is not in allowedNamespaces (${entry.allowedNamespaces.join(", ")})`;
  }
  const own = cr.metadata.namespace;
  if (fixed || !own || own === namespace) return undefined;
  return `A ${cr.kind} in "${own}" may not choose the namespace "${namespace}" unless allowedNamespaces lists it`;
}

export function namespaceError(entry: Entry, cr: KubeObject, use: NamespaceUse): RenderError | undefined {
  const problem = namespaceProblem(entry, cr, use);
  return problem ? new RenderError(use.place, problem, "NamespaceNotAllowed") : undefined;
}

/** Whether nothing in a CR can change what `value` gives. */
export function isFixed(value: Value | undefined): boolean {
  // A variable's own reads are listed beside it, so they are what decides.
  return !!value && value.reads.every(([root]) => root === "vars");
}
