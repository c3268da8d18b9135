import { type Clock, sleep, whenAborted } from "../common/clock.ts";
import type { WorkQueue } from "./work-queue.ts";

export interface ResyncOptions {
  keys(): Iterable<string>;
  queue: WorkQueue;
  /** Zero turns resyncs off. */
  periodMs: number;
  clock: Clock;
  signal: AbortSignal;
}

// Keys go in batches, as waking up costs more than a reconcile that finds nothing to do.
const MOST_BATCHES = 30;
const SHORTEST_GAP_MS = 1000;

/** Requeues every key once per period, spread over it. */
export async function runResync(options: ResyncOptions): Promise<void> {
  const { queue, periodMs, clock, signal } = options;
  if (periodMs <= 0) return await whenAborted(signal);
  while (!signal.aborted) {
    const keys = [...options.keys()];
    const batches = Math.max(1, Math.min(MOST_BATCHES, keys.length, Math.floor(periodMs / SHORTEST_GAP_MS)));
    for (let batch = 0; batch < batches; batch++) {
      await sleep(clock, periodMs / batches, signal);
      if (signal.aborted) return;
      const due = keys.slice(keys.length * batch / batches, keys.length * (batch + 1) / batches);
      for (const key of due) queue.add(key, "resync");
    }
  }
}
