import { sleep } from "../common/clock.ts";
import { agree, mayBeHalfWritten, stampAll, type Stamps } from "../load/file-stamps.ts";
import type { Hosting } from "./host.ts";
import type { Reading, Reloader } from "./reloader.ts";

const POLL_MS = 500;
const SLOWEST_POLL_MS = 5000;
/** A large tree is looked at less often, so that looking takes about this share of the time. */
const POLL_SHARE = 0.01;
const QUIET_MS = 500;
/** A file that has gone or is empty is most likely being written. */
const QUIET_AFTER_LOSS_MS = 2000;
/** A writer that pauses can leave a shorter Katalog that is valid, so one that would lose children waits for longer. */
const QUIET_BEFORE_PRUNING_MS = 10_000;
const RETRY = { initialMs: 2000, maxMs: 60_000 };

/** Reloads whenever the files change or `wasAsked()`, which answers true once for any number of requests. */
export async function followFiles(reloader: Reloader, hosting: Hosting, wasAsked: () => boolean): Promise<void> {
  const { clock, signal } = hosting;
  // No stamp was taken before the first read, so the first look counts as a change.
  let seen: Stamps = new Map();
  let paths = reloader.inputs;
  let retryAt = Infinity;
  let retryMs = RETRY.initialMs;
  let lookAt = 0;
  let isHolding = false;
  for (; !signal.aborted; await sleep(clock, POLL_MS, signal)) {
    const start = clock.now();
    const isAsked = wasAsked();
    if (!isAsked && start < lookAt) continue;
    const stamps = await stampAll(paths);
    lookAt = start + Math.min((clock.now() - start) / POLL_SHARE, SLOWEST_POLL_MS);
    const isChanged = !agree(seen, stamps);
    if (!isAsked && !isChanged && start < retryAt) continue;

    const steady = await readSteadily(reloader, { seen, stamps, refetch: isAsked }, hosting);
    if (!steady) return;
    const isSuspect: boolean = !isAsked && isChanged && (isHolding || mayBeHalfWritten(seen, steady.stamps));
    seen = steady.stamps;
    isHolding = isSuspect && reloader.holdsBack(steady.reading);
    if (isHolding) {
      retryAt = clock.now() + QUIET_BEFORE_PRUNING_MS;
      paths = [...seen.keys()];
      continue;
    }
    const refusal = await reloader.offer(steady.reading, hosting, { wasAsked: isAsked });
    // A faulty version may not name the file whose repair would mend it.
    paths = refusal ? [...seen.keys()] : reloader.inputs;
    const mayPass = refusal?.cause === "cluster" || refusal?.cause === "source";
    retryMs = isAsked || isChanged ? RETRY.initialMs : Math.min(retryMs * 2, RETRY.maxMs);
    retryAt = mayPass ? clock.now() + retryMs : Infinity;
  }
}

/** Reads until every file that was read has stood still from a while before the read until after it. */
async function readSteadily(
  reloader: Reloader,
  { seen, stamps, refetch }: { seen: Stamps; stamps: Stamps; refetch: boolean },
  { clock, signal }: Hosting,
): Promise<{ reading: Reading; stamps: Stamps } | undefined> {
  while (true) {
    const hasLoss = [...stamps].some(([path, stamp]) => !stamp && seen.get(path));
    await sleep(clock, hasLoss ? QUIET_AFTER_LOSS_MS : QUIET_MS, signal);
    if (signal.aborted) return undefined;
    const before = stamps;
    stamps = await stampAll(before.keys());
    if (!agree(before, stamps)) continue;
    const reading = await reloader.read({ refetch, signal });
    refetch = false;
    stamps = await stampAll([...before.keys(), ...reading.version?.inputs ?? []]);
    if (agree(before, stamps)) return { reading, stamps };
  }
}
