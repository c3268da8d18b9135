// Finds what can't be known until the hook has run or a call is answered, with the `cross` reads and children that they select.
import { identityReads, type LinkedChild, suppliersOf } from "../compile/child-graph.ts";
import type { Revision } from "../compile/revision.ts";
import { HOOK_VALUES } from "../expression/errors.ts";
import { guardReads, type Path } from "../expression/expression.ts";

type Dependence = (reads: readonly Path[]) => string | undefined;

/** Gives what any of some paths waits for. A variable's reads are listed with it already. */
export function hookDependence(
  { cross, children }: Revision,
  awaitsHook: boolean,
  unanswered: ReadonlySet<string>,
): Dependence | undefined {
  if (!awaitsHook && unanswered.size === 0) return undefined;
  const ofHook = awaitsHook ? HOOK_VALUES : undefined;
  const ofCalls = new Map([...unanswered].map((name) => [name, `the answer to the call "${name}"`]));
  const ofCross = new Map<string, string>();
  const ofChildren = new Map<LinkedChild, string>();
  function causeOf([root, key]: Path): string | undefined {
    if (root === "hook") return ofHook;
    if (root === undefined) return ofHook ?? causeOf(["external"]);
    if (root === "cross" || root === "external") {
      const causes = root === "cross" ? ofCross : ofCalls;
      return key === undefined ? causes.values().next().value : causes.get(key);
    }
    if (root !== "children") return undefined;
    if (key === undefined) return ofHook ?? ofChildren.values().next().value;
    // A child that the Katalog doesn't declare can only be one that the hook returns.
    const suppliers = suppliersOf(key, children);
    return suppliers.length === 0 ? ofHook : suppliers.map((child) => ofChildren.get(child)).find(Boolean);
  }
  const causeAmong: Dependence = (reads) => reads.values().map(causeOf).find(Boolean);
  // Reads and children may depend on each other, so repeat until nothing is added.
  for (let count = -1; count < ofCross.size + ofChildren.size;) {
    count = ofCross.size + ofChildren.size;
    for (const { as, reads } of cross) {
      const cause = causeAmong(reads);
      if (cause) ofCross.set(as, cause);
    }
    for (const child of children) {
      const cause = causeAmong([...identityReads(child), ...guardReads(child.guard)]);
      if (cause) ofChildren.set(child, cause);
    }
  }
  return causeAmong;
}
