// Finds the way from one version to another.
import type { ConversionPath } from "./conversion.ts";

type Edge = Pick<ConversionPath, "from" | "to">;

function shortestWay(from: string, to: string, edges: readonly Edge[]): string[] | undefined {
  const ways = new Map([[from, [from]]]);
  for (const [version, way] of ways) {
    for (const edge of edges) {
      if (edge.from === version && !ways.has(edge.to)) ways.set(edge.to, [...way, edge.to]);
    }
  }
  return ways.get(to);
}

/**
 * The versions that an object passes through, both ends included, or undefined if no path connects them. It is the
 * same both ways, so that each hop finds what its counterpart kept.
 */
export function routeBetween(from: string, to: string, paths: readonly Edge[]): string[] | undefined {
  if (from > to) return routeBetween(to, from, paths)?.toReversed();
  return shortestWay(from, to, paths.flatMap((path) => [path, { from: path.to, to: path.from }]));
}

/** The declared paths that lead from one version to a neighbour: one, a chain, or none. */
export function pathsBetween(from: string, to: string, paths: readonly ConversionPath[]): ConversionPath[] {
  const way = shortestWay(from, to, paths) ?? [];
  return way.slice(1).map((next, index) => paths.find((path) => path.from === way[index] && path.to === next)!);
}
