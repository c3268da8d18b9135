// Geometry for the pages' SVG, which is drawn on the server so that no library has to be shipped.
import { type Counts, CR_STATES, type CrState } from "../../controller/details.ts";
import type { OperatorReport } from "../../controller/view.ts";

/** Points in a box 100 wide and 20 high. */
export function sparkline(values: readonly number[], top = Math.max(...values)): string {
  return values.map((value, index) =>
    `${(index / (values.length - 1) * 100).toFixed(1)},${(20 - value / (top || 1) * 20).toFixed(1)}`
  ).join(" ");
}

/** The least share of a bar that a state gets, so that one stalled CR among thousands still shows. */
const LEAST_SHARE = 0.03;

/** Stretches of a bar 100 wide. */
export function segments(counts: Counts): { state: CrState; count: number; x: number; width: number }[] {
  const present = CR_STATES.filter((state) => counts[state] > 0);
  const total = present.reduce((sum, state) => sum + counts[state], 0);
  const shares = present.map((state) => Math.max(counts[state] / total, LEAST_SHARE));
  const scale = 100 / shares.reduce((sum, share) => sum + share, 0);
  let x = 0;
  return present.map((state, index) => {
    const width = shares[index]! * scale;
    return { state, count: counts[state], x: (x += width) - width, width };
  });
}

const NODE = { width: 168, height: 34, across: 56, down: 14, characters: 18 };

type Vertex = Pick<OperatorReport, "name" | "state" | "dependsOn">;

interface Graph {
  readonly width: number;
  readonly height: number;
  readonly box: { readonly width: number; readonly height: number };
  readonly nodes: readonly (Vertex & { label: string; x: number; y: number })[];
  /** SVG paths, from a dependency to what depends on it. */
  readonly edges: readonly string[];
}

/** Columns by depth. `all` has each after its dependencies, and those that are joined to none are left out. */
export function layOut(all: readonly Vertex[]): Graph | undefined {
  const isJoined = (a: Vertex, b: Vertex) => a.dependsOn.includes(b.name) || b.dependsOn.includes(a.name);
  const places = new Map<string, { column: number; row: number }>();
  const nextRows: number[] = [];
  const nodes = all.filter((vertex) => all.some((other) => isJoined(vertex, other))).map((vertex) => {
    const before = vertex.dependsOn.flatMap((name) => places.get(name) ?? []);
    const column = Math.max(-1, ...before.map((place) => place.column)) + 1;
    const row = Math.max(nextRows[column] ?? 0, before[0]?.row ?? 0);
    nextRows[column] = row + 1;
    places.set(vertex.name, { column, row });
    const label = vertex.name.length > NODE.characters ? `${vertex.name.slice(0, NODE.characters - 1)}…` : vertex.name;
    return { ...vertex, label, x: 1 + column * (NODE.width + NODE.across), y: 1 + row * (NODE.height + NODE.down) };
  });
  if (nodes.length === 0) return undefined;
  const edges = nodes.flatMap((to) =>
    nodes.filter(({ name }) => to.dependsOn.includes(name)).map((from) => {
      const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x - 2, to.y + NODE.height / 2];
      // An edge that skips a column dips, so that it doesn't run behind the node there.
      const dip = x2 - x1 > NODE.across && y1 === y2 ? NODE.height : 0;
      return `M${x1} ${y1}C${x1 + NODE.across / 2} ${y1 + dip} ${x2 - NODE.across / 2} ${y2 + dip} ${x2} ${y2}`;
    })
  );
  const width = Math.max(...nodes.map(({ x }) => x)) + NODE.width + 1;
  const height = Math.max(...nodes.map(({ y }) => y)) + NODE.height + NODE.down;
  return { width, height, box: NODE, nodes, edges };
}
