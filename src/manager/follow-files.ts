// Reloads the Katalog when its files change, taking care not to load one that is half written.
import { backoffMs } from "../common/backoff.ts";
import { type Clock, sleep } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import { agree, mayBeHalfWritten, stampAll, type Stamps } from "../load/file-stamps.ts";
import type { KatalogReader, KatalogSnapshot, Reading } from "../load/katalog-reader.ts";
import { entriesLosingChildren } from "./diff.ts";
import type { Refusal } from "./reload-log.ts";

const POLL_MS = 500;
const SLOWEST_POLL_MS = 5000;
/** A large tree is polled less often, so that polling takes about this share of the time. */
const POLL_SHARE = 0.01;
const QUIET_MS = 500;
/** A file that has gone or is empty is most likely being written. */
const QUIET_AFTER_LOSS_MS = 2000;
/** A writer that pauses can leave a shorter Katalog that is valid, so one that would lose children waits for longer. */
const QUIET_BEFORE_PRUNING_MS = 10_000;
const RETRY = { initialMs: 2000, maxMs: 60_000 };

interface Reloadable {
  readonly snapshot: KatalogSnapshot;
  offer(reading: Reading, wasAsked: boolean): Promise<Refusal | undefined>;
}

interface FollowOptions {
  reader: KatalogReader;
  /** True once after any number of requests for a reload. */
  wasAsked(): boolean;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

export async function followFiles(manager: Reloadable, options: FollowOptions): Promise<void> {
  const { wasAsked, clock, log, signal } = options;
  // No stamp was taken before the first read, so the first poll counts as a change.
  let seen: Stamps = new Map();
  let paths = manager.snapshot.inputs;
  let retryAt = Infinity;
  let retries = 0;
  let pollAt = 0;
  let isHolding = false;
  for (; !signal.aborted; await sleep(clock, POLL_MS, signal)) {
    const start = clock.now();
    const isAsked = wasAsked();
    if (!isAsked && start < pollAt) continue;
    const stamps = await stampAll(paths);
    pollAt = start + Math.min((clock.now() - start) / POLL_SHARE, SLOWEST_POLL_MS);
    const isChanged = !agree(seen, stamps);
    if (!isAsked && !isChanged && start < retryAt) continue;

    const steady = await readSteadily({ seen, stamps, refetch: isAsked }, options);
    if (!steady) return;
    const { snapshot, diagnostics } = steady.reading;
    const isSuspect = !isAsked && isChanged && (isHolding || mayBeHalfWritten(seen, steady.stamps));
    const shrunk: string[] = isSuspect && snapshot && !diagnostics.failed
      ? entriesLosingChildren(manager.snapshot, snapshot)
      : [];
    seen = steady.stamps;
    isHolding = shrunk.length > 0;
    if (isHolding) {
      const message = "Waiting in case the Katalog is half written, since it lacks children. SIGHUP loads it at once";
      log.info(message, { entries: shrunk.join(",") });
      retryAt = clock.now() + QUIET_BEFORE_PRUNING_MS;
      paths = [...seen.keys()];
      continue;
    }
    const refusal = await manager.offer(steady.reading, isAsked);
    // A faulty Katalog may not name the file that needs the fix, so after a refusal none is dropped.
    paths = refusal ? [...seen.keys()] : manager.snapshot.inputs;
    const isTransient = refusal?.cause === "cluster" || refusal?.cause === "source";
    retries = isAsked || isChanged ? 0 : retries + 1;
    retryAt = isTransient ? clock.now() + backoffMs(RETRY, retries) : Infinity;
  }
}

/** Reads until no file has changed from a while before the read until after it. */
async function readSteadily(
  { seen, stamps, refetch }: { seen: Stamps; stamps: Stamps; refetch: boolean },
  { reader, clock, signal }: FollowOptions,
): Promise<{ reading: Reading; stamps: Stamps } | undefined> {
  while (true) {
    const hasLoss = [...stamps].some(([path, stamp]) => !stamp && seen.get(path));
    await sleep(clock, hasLoss ? QUIET_AFTER_LOSS_MS : QUIET_MS, signal);
    if (signal.aborted) return undefined;
    const before = stamps;
    stamps = await stampAll(before.keys());
    if (!agree(before, stamps)) continue;
    const reading = await reader.reread({ refetch, signal });
    refetch = false;
    stamps = await stampAll([...before.keys(), ...reading.snapshot?.inputs ?? []]);
    if (agree(before, stamps)) return { reading, stamps };
  }
}
