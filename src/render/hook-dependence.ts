// Finds what can't be known until the hook has run: `.hook`, and the `cross` reads and children that it selects.
import { identityReads, type LinkedChild, suppliersOf } from "../compile/child-graph.ts";
import type { Revision } from "../compile/revision.ts";
import { guardReads, type Path } from "../expression/expression.ts";

/** Gives a test of whether any of some paths depends on the hook. A variable's reads are listed with it already. */
export function hookDependence({ cross, children }: Revision): (reads: readonly Path[]) => boolean {
  const unknownCross = new Set<string>();
  const undecided = new Set<LinkedChild>();
  function isUnknown([root, key]: Path): boolean {
    if (root === "cross") return key === undefined ? unknownCross.size > 0 : unknownCross.has(key);
    if (root !== "children") return root === undefined || root === "hook";
    // A child that the Katalog doesn't declare can only be one that the hook returns.
    const suppliers = key === undefined ? [] : suppliersOf(key, children);
    return suppliers.length === 0 || suppliers.some((child) => undecided.has(child));
  }
  // Reads and children may depend on each other, so repeat until nothing is added.
  for (let count = -1; count < unknownCross.size + undecided.size;) {
    count = unknownCross.size + undecided.size;
    for (const { as, reads } of cross) if (reads.some(isUnknown)) unknownCross.add(as);
    for (const child of children) {
      if ([...identityReads(child), ...guardReads(child.guard)].some(isUnknown)) undecided.add(child);
    }
  }
  return (reads) => reads.some(isUnknown);
}
