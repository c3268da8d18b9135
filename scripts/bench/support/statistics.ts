import { availableParallelism, cpus, loadavg } from "node:os";
import process from "node:process";

/** By nearest rank, so the result is always one of the samples. */
export function percentile(samples: readonly number[], percent: number): number {
  if (samples.length === 0) throw new RangeError("Cannot take a percentile of no samples");
  return samples.toSorted((a, b) => a - b)[Math.max(Math.ceil(samples.length * percent / 100) - 1, 0)]!;
}

export function sum(samples: readonly number[]): number {
  return samples.reduce((total, sample) => total + sample, 0);
}

export function describeMachine(): string {
  const runtime = process.versions.deno ? `Deno ${process.versions.deno}` : `Node ${process.versions.node}`;
  return `${runtime}, ${availableParallelism()} cores of ${cpus()[0]?.model}, load ${loadavg()[0]!.toFixed(1)}`;
}
