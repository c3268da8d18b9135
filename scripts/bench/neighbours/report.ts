// Judges each case's figures against the targets, and shows both.
import { percentile } from "../support/statistics.ts";
import type { Case } from "./cases.ts";

const OTHER_ENTRY_TIMES = 3;
const SAME_ENTRY_TIMES = 10;
const HEALTHZ_MS = 250;
const MOST_MB = 300;
const REST_CPU_PERCENT = 5;

/** The milliseconds that a healthy CR took, without the trouble and beside it. */
interface Times {
  usual: readonly number[];
  troubled: readonly number[];
}

export interface Result {
  otherEntry: Times;
  sameEntry: Times;
  healthzMs: readonly number[];
  leasesLost: number;
  peakMb: number;
  writesPerMinute: number;
  restCpuPercent?: number;
  /** Of the troublesome CRs that have a status. */
  messages: readonly string[];
}

export interface Row {
  measure: string;
  usual?: string;
  troubled: string;
  target: string;
  isMet: boolean;
}

/** A long wait keeps the next samples from being taken, and so would count only once. This adds what they would have seen. */
export function withMissedSamples(times: readonly number[], everyMs: number): number[] {
  return times.flatMap((ms) =>
    Array.from({ length: Math.max(Math.floor(ms / everyMs), 1) }, (_, missed) => ms - missed * everyMs)
  );
}

export function judge({ sameEntryLimitMs, mostWritesPerMinute }: Case, result: Result): Row[] {
  const { otherEntry, sameEntry, restCpuPercent, messages } = result;
  return [
    timeRow("Another entry's CR, ms", otherEntry, OTHER_ENTRY_TIMES),
    {
      ...timeRow("The same entry's CR, ms", sameEntry, SAME_ENTRY_TIMES),
      ...sameEntryLimitMs && {
        target: `worst ≤ ${format(sameEntryLimitMs)}`,
        isMet: percentile(sameEntry.troubled, 100) <= sameEntryLimitMs,
      },
    },
    limitRow("Slowest `/healthz`, ms", percentile(result.healthzMs, 100), HEALTHZ_MS),
    limitRow("Leases lost", result.leasesLost, 0),
    limitRow("Peak memory, MB", result.peakMb, MOST_MB),
    ...restCpuPercent === undefined ? [] : [limitRow("CPU at rest, % of a core", restCpuPercent, REST_CPU_PERCENT)],
    ...mostWritesPerMinute ? [limitRow("Writes a minute", result.writesPerMinute, mostWritesPerMinute)] : [],
    // A runtime that never looked at them would meet every other target.
    ...messages.length > 0
      ? []
      : [{ measure: "Troublesome CRs with a status", troubled: "0", target: "≥ 1", isMet: false }],
  ];
}

/** In Markdown. */
export function tabulateCases(cases: ReadonlyMap<string, readonly Row[]>): string {
  const rows = [...cases].flatMap(([name, rows]) =>
    rows.map((
      { measure, usual = "", troubled, target, isMet },
      index,
    ) => [index === 0 ? `\`${name}\`` : "", measure, usual, troubled, target, isMet ? "yes" : "**no**"])
  );
  const head = ["Case", "Measure", "Usual", "Beside the trouble", "Target", "Met"];
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function timeRow(measure: string, { usual, troubled }: Times, times: number): Row {
  const show = (samples: readonly number[]) =>
    [50, 95, 100].map((rank) => format(percentile(samples, rank))).join(" / ");
  return {
    measure,
    usual: show(usual),
    troubled: show(troubled),
    target: `median and p95 ≤ ${times} × usual`,
    isMet: [50, 95].every((rank) => percentile(troubled, rank) <= times * percentile(usual, rank)),
  };
}

function limitRow(measure: string, value: number, limit: number): Row {
  return { measure, troubled: format(value), target: limit ? `≤ ${format(limit)}` : "0", isMet: value <= limit };
}

function format(value: number): string {
  return Math.round(value).toLocaleString("en");
}
