// The figures, their targets, and the table that shows both.
import { percentile } from "../support/statistics.ts";

export const SIDES = ["orkestra", "go", "floor"] as const;
export type Side = typeof SIDES[number];

/** Gives NaN for a figure that wasn't measured. */
type Median = (side: Side, figure?: string) => number;

interface Row {
  label: string;
  digits: number;
  /** Each limit is NaN where it depends on something that wasn't measured. */
  target?: { words: string; atMost?(median: Median): number[]; atLeast?(median: Median): number[] };
}

function atMost(limit: number, unit = ""): Row["target"] {
  return { words: limit === 0 ? "0" : `≤ ${limit}${unit}`, atMost: () => [limit] };
}

const PEAK: Row = { label: "… at its peak", digits: 0 };
const GROWTH: Row = { label: "… as a multiple of the first 1,000", digits: 1, target: atMost(12) };

function inWaves(atOnce: string): Row {
  const atMost = (median: Median) => [1.3 * median("orkestra", atOnce)];
  return { label: "… in a rollout", digits: 1, target: { words: "≤ 1.3 × the row above", atMost } };
}

const ROWS = {
  rate: {
    label: "1,000 new CRs, per second",
    digits: 1,
    target: { words: "≥ Go, ≥ 0.85 × floor", atLeast: (median) => [median("go"), 0.85 * median("floor")] },
  },
  rateWithEvents: { label: "The same, until their Events are written too", digits: 1 },
  cpuMsPerCr: { label: "The operator's CPU for each, ms", digits: 2 },
  writesToStatus: { label: "Writes until a CR's first status", digits: 2, target: atMost(4) },
  writesToReady: { label: "Writes until it is Ready", digits: 2, target: atMost(5) },
  restRequests: { label: "Requests in a minute at rest", digits: 0, target: atMost(0) },
  idleCpuPercent: { label: "CPU at rest, % of a core", digits: 2, target: atMost(1) },
  restartWrites: { label: "Writes after a restart", digits: 0, target: atMost(0) },
  restartMs: {
    label: "Restart until a new CR is served, ms",
    digits: 0,
    target: { words: "≤ Go + 500", atMost: (median) => [median("go") + 500] },
  },
  driftMs: {
    label: "Drift repair, p95, ms",
    digits: 1,
    target: { words: "≤ 100, ≤ 1.2 × Go", atMost: (median) => [100, 1.2 * median("go")] },
  },
  convertHandlerMs: { label: "Converting one object, mean in the handler, ms", digits: 3, target: atMost(0.05) },
  convertOneMs: {
    label: "Converting one object, p95, ms",
    digits: 2,
    target: { words: "≤ 1, ≤ Go", atMost: (median) => [1, median("go")] },
  },
  convertBatchMs: {
    label: "Converting 500, p95, ms",
    digits: 1,
    target: { words: "≤ Go", atMost: (median) => [median("go")] },
  },
  versionsMb: { label: "Memory with two versions, MB", digits: 0, target: atMost(90) },
  versionsPeakMb: PEAK,
  operatorsMb: { label: "Memory of 50 operators, MB", digits: 0, target: atMost(130) },
  operatorsPeakMb: PEAK,
  fleetSeconds: { label: "Time for 1,000 CRs, s", digits: 1 },
  fleetMb: { label: "Memory with 1,000 CRs, MB", digits: 0 },
  fleetPeakMb: PEAK,
  largeSeconds: { label: "Time for 10,000 CRs with headless Services, s", digits: 1 },
  largeGrowth: GROWTH,
  largeMb: {
    label: "Memory with 10,000 CRs, MB",
    digits: 0,
    target: { words: "≤ 250, ≤ 12 × 1,000", atMost: (median) => [250, 12 * median("orkestra", "fleetMb")] },
  },
  largePeakMb: PEAK,
  addressedSeconds: { label: "Time for 10,000 CRs whose Services get addresses, s", digits: 1 },
  addressedGrowth: GROWTH,
  rolloutCrs: { label: "CRs that a changed Katalog reaches", digits: 0 },
  podsAtOnceSeconds: { label: "A changed pod template with `rollout: false`, s", digits: 1 },
  podsInWavesSeconds: inWaves("podsAtOnceSeconds"),
  configAtOnceSeconds: { label: "A changed ConfigMap with `rollout: false`, s", digits: 1 },
  configInWavesSeconds: inWaves("configAtOnceSeconds"),
  churnCrs: { label: "CRs replaced in churn", digits: 0 },
  churnHeapMb: { label: "Live heap at its end, MB", digits: 1 },
  churnHeapGrowthPercent: { label: "Heap growth after warm-up, %", digits: 1, target: atMost(3) },
} satisfies Record<string, Row>;

export type Figures = Partial<Record<keyof typeof ROWS, number>>;

export interface Trial {
  side: Side;
  figures: Figures;
}

/** In Markdown: each median with the range of its trials, and whether Orkestra meets the target. */
export function tabulate(trials: readonly Trial[]): { text: string; hasMiss: boolean } {
  const samplesOf = (side: Side, figure: string) =>
    trials.flatMap((trial) => trial.side === side ? trial.figures[figure as keyof Figures] ?? [] : []);
  const lines = [["Measure", "Orkestra", "Go", "Floor", "Target", "Met"], Array(6).fill("---")];
  for (const [figure, { label, digits, target }] of Object.entries<Row>(ROWS)) {
    const cells = SIDES.map((side) => cellOf(samplesOf(side, figure), digits));
    const median: Median = (side, other = figure) => medianOf(samplesOf(side, other));
    if (cells.some(Boolean)) lines.push([label, ...cells, target?.words ?? "", verdictOf(target, median)]);
  }
  return {
    text: lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n"),
    hasMiss: lines.some((cells) => cells.at(-1) === "**no**"),
  };
}

function medianOf(samples: readonly number[]): number {
  if (samples.length === 0) return NaN;
  // Of an even number, neither middle sample may stand alone: one would flatter rates, and the other times.
  return (percentile(samples, 50) - percentile(samples.map((sample) => -sample), 50)) / 2;
}

function cellOf(samples: readonly number[], digits: number): string {
  if (samples.length === 0) return "";
  const format = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  const [median, least, most] = [medianOf(samples), Math.min(...samples), Math.max(...samples)]
    .map((value) => value.toLocaleString("en", format));
  return least === most ? median! : `${median} (${least}–${most})`;
}

function verdictOf(target: Row["target"], median: Median): string {
  if (!target) return "";
  const ours = median("orkestra");
  const margins = [
    ...target.atMost?.(median).map((limit) => limit - ours) ?? [],
    ...target.atLeast?.(median).map((limit) => ours - limit) ?? [],
  ];
  if (margins.some((margin) => margin < 0)) return "**no**";
  return margins.some(Number.isNaN) ? "unknown" : "yes";
}
