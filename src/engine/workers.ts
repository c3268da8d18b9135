import { setImmediate, setTimeout } from "node:timers/promises";
import type { Clock } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { UserError } from "../common/errors.ts";
import type { WorkQueue } from "./work-queue.ts";

export type Outcome =
  | { result: "done" }
  /** With `isBackoff`, nothing but a change brings the key back sooner. */
  | { result: "requeue"; afterMs: number; isBackoff?: boolean }
  /** Neither a success nor a failure. The handler has seen to it that the key comes back. */
  | { result: "deferred" }
  /** The backoff ends after `latestMs`, if not sooner. */
  | { result: "retry"; error: unknown; latestMs?: number };

export interface WorkersOptions {
  queue: WorkQueue;
  count: number;
  clock: Clock;
  timeoutMs: number;
  /** Take no more keys, and finish those in flight. */
  stop: AbortSignal;
  /** Cancel those in flight too. Their keys are queued again. */
  abort: AbortSignal;
  handle(key: string, signal: AbortSignal): Promise<Outcome>;
  onStart?(key: string): void;
  /** `outcome` is undefined if the work was aborted. */
  onFinish?(key: string, outcome: Outcome | undefined, durationMs: number): void;
}

/** How long one pool may keep the event loop to itself. */
const TIME_SLICE_MS = 4;

/** Works through a queue until it is stopped, aborted or closed. */
export async function runWorkers(options: WorkersOptions): Promise<void> {
  const { queue, clock, stop, abort } = options;
  const slice = new TimeSlice(clock);
  /** If one worker throws, the others stop too. */
  const ended = new AbortController();

  async function work(): Promise<void> {
    // Each worker has signals of its own, because many listeners on one signal draw a warning.
    const [stopped, aborted] = [AbortSignal.any([stop, abort, ended.signal]), AbortSignal.any([abort])];
    for (let key = await queue.next(stopped); key !== undefined; key = await queue.next(stopped)) {
      while (slice.isSpent()) await slice.nextTurn;
      if (stopped.aborted) {
        queue.add(key);
        queue.done(key);
      } else await runOne(options, key, aborted);
    }
  }

  await Promise.all(Array.from({ length: options.count }, work)).finally(() => ended.abort());
}

async function runOne(options: WorkersOptions, key: string, aborted: AbortSignal): Promise<void> {
  const { queue, clock, timeoutMs } = options;
  const startedAt = clock.now();
  const controller = new AbortController();
  const ending = Promise.withResolvers<Outcome | undefined>();
  function cancel(): void {
    ending.resolve(undefined);
    controller.abort(aborted.reason);
  }
  aborted.addEventListener("abort", cancel);
  const cancelTimeout = clock.after(timeoutMs, () => {
    const error = new UserError(`Timed out after ${formatDuration(timeoutMs)}`);
    ending.resolve({ result: "retry", error });
    controller.abort(error);
  });

  const settled = attempt(options, key, controller.signal).then(ending.resolve);
  const outcome = await ending.promise;
  cancelTimeout();
  aborted.removeEventListener("abort", cancel);

  if (!outcome) queue.add(key);
  else if (outcome.result === "retry") queue.retry(key, outcome.latestMs);
  else if (outcome.result !== "deferred") {
    queue.succeed(key);
    if (outcome.result === "requeue") queue.addAfter(key, outcome.afterMs, outcome.isBackoff);
  }
  // If a handler ignores its signal, its key stays active until it ends, so that it never runs twice at once.
  if (controller.signal.aborted) void settled.then(() => queue.done(key));
  else queue.done(key);
  options.onFinish?.(key, outcome, clock.now() - startedAt);
}

async function attempt(options: WorkersOptions, key: string, signal: AbortSignal): Promise<Outcome> {
  try {
    options.onStart?.(key);
    return await options.handle(key, signal);
  } catch (error) {
    return { result: "retry", error };
  }
}

/** Work that does no I/O runs on promises alone, which would keep sockets, timers and other pools waiting. */
class TimeSlice {
  nextTurn: Promise<void> | undefined;
  readonly #clock: Clock;
  #startedAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The first call in a turn of the event loop starts the slice. */
  isSpent(): boolean {
    if (this.nextTurn) return this.#clock.now() - this.#startedAt >= TIME_SLICE_MS;
    this.#startedAt = this.#clock.now();
    this.nextTurn = this.#endTurn();
    return false;
  }

  async #endTurn(): Promise<void> {
    await setImmediate();
    // Deno seldom polls sockets while immediates keep it busy, so a full slice is followed by a real pause.
    if (this.isSpent()) await setTimeout(1);
    this.nextTurn = undefined;
  }
}
