export type Ordering<T> = { order: T[]; cycle?: undefined } | { order?: undefined; cycle: T[] };

/** Puts each node after its dependencies and otherwise keeps their order. A cycle ends with its first node. */
export function topologicalOrder<T>(nodes: readonly T[], dependenciesOf: (node: T) => Iterable<T>): Ordering<T> {
  const done = new Set<T>();
  const trail: T[] = [];
  function visit(node: T): T[] | undefined {
    if (done.has(node)) return undefined;
    if (trail.includes(node)) return [...trail.slice(trail.indexOf(node)), node];
    trail.push(node);
    for (const dependency of dependenciesOf(node)) {
      const cycle = visit(dependency);
      if (cycle) return cycle;
    }
    done.add(trail.pop()!);
    return undefined;
  }
  for (const node of nodes) {
    const cycle = visit(node);
    if (cycle) return { cycle };
  }
  return { order: [...done] };
}
