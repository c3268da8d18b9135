// Usage: deno run -A --v8-flags=--max-opt=2,--max-semi-space-size=8,--single-threaded scripts/bench/functions.ts [PATTERN]
// The flags are the build's compiler and nursery, with no threads in the background to blur the CPU time.
// Measures what a step costs in CPU time, for each template function and operator, on its costliest inputs.
import process from "node:process";
import { Budget } from "../../src/template/mod.ts";
import { type Call, costlyCalls } from "./support/costly-calls.ts";

/** The largest is all that fits in a CR. The others are there because most functions refuse it at once. */
const SIZES = [10, 10_000, 150_000, 1_500_000];
const WHOLE_BUDGET = 1_000_000;
const SCREENING_STEPS = 3_000;
const FINALISTS = 2;

interface Result {
  label: string;
  /** To spend a whole budget on such calls, or to be refused. */
  ms: number;
  /** The most that was allocated and not yet collected, when a call ended. */
  megabytes: number;
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Repeats a call until it has spent `steps`. Each has a budget of its own, so none gains from the one before. */
function spend(call: Call, steps: number, now: () => number): Result {
  let spent = 0;
  const meter = (count: number) => void (spent += count);
  const heap = steps === WHOLE_BUDGET ? process.memoryUsage().heapUsed : Infinity;
  let megabytes = 0;
  const start = now();
  try {
    for (let calls = 0; spent < steps; calls++) {
      const budget = new Budget(meter);
      // As the field or the loop around it would.
      budget.step(2);
      call.run(budget);
      if (calls === 0 && heap < Infinity) megabytes = (process.memoryUsage().heapUsed - heap) / 2 ** 20;
    }
  } catch {
    // An error ends the render, so it counts only once.
    if (heap < Infinity) megabytes = Math.max(megabytes, (process.memoryUsage().heapUsed - heap) / 2 ** 20);
    return { label: `${call.label} (refused)`, ms: now() - start, megabytes };
  }
  return { label: call.label, ms: (now() - start) * WHOLE_BUDGET / spent, megabytes };
}

function quickest(runs: number, measure: () => Result): Result {
  return Array.from({ length: runs }, measure).reduce((a, b) => a.ms < b.ms ? a : b);
}

function slowest(calls: readonly Call[]): Result {
  // The CPU clock is too coarse for the short runs that pick the finalists.
  const screen = (call: Call) => spend(call, SCREENING_STEPS, () => performance.now());
  const rank = (runs: number, field: readonly Call[], count: number) =>
    field.map((call) => ({ call, ms: quickest(runs, () => screen(call)).ms }))
      .sort((a, b) => b.ms - a.ms).slice(0, count).map(({ call }) => call);
  const results = rank(2, rank(1, calls, 4 * FINALISTS), FINALISTS)
    .map((call) => quickest(2, () => spend(call, WHOLE_BUDGET, cpuMs)));
  return {
    ...results.reduce((a, b) => a.ms > b.ms ? a : b),
    megabytes: Math.max(...results.map(({ megabytes }) => megabytes)),
  };
}

const only = new RegExp(process.argv[2] ?? ".");
const bySize = SIZES.map((bytes) => new Map(costlyCalls(bytes, only)));
const times: number[] = [];
for (const name of bySize[0]!.keys()) {
  const { ms, megabytes, label } = slowest(
    bySize.flatMap((calls, at) => calls.get(name)!.map((call) => ({ ...call, label: `${SIZES[at]}: ${call.label}` }))),
  );
  times.push(ms);
  const figures = `${ms.toFixed(0).padStart(5)} ms ${megabytes.toFixed(0).padStart(4)} MB`;
  console.log(`${name.padEnd(24)} ${figures}  ${label.replaceAll("\n", "\\n")}`);
}
times.sort((a, b) => a - b);
const [median, most] = [times[times.length >> 1]!, times.at(-1)!].map((ms) => ms.toFixed(0));
console.log(`Of ${times.length}, a whole budget takes ${median} ms for the median and ${most} ms for the slowest.`);
