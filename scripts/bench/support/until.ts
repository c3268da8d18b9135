import { setTimeout as delay } from "node:timers/promises";
import { formatDuration } from "../../../src/common/duration.ts";
import { messageOf, UserError } from "../../../src/common/errors.ts";

/** Tries until `look` gives something truthy. A failure counts as not yet. */
export async function until<T>(
  what: string,
  look: () => T | Promise<T>,
  { intervalMs = 100, timeoutMs = 120_000, signal }: { intervalMs?: number; timeoutMs?: number; signal?: AbortSignal } =
    {},
): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeoutMs;
  let cause = "";
  while (performance.now() < deadline) {
    signal?.throwIfAborted();
    try {
      const found = await look();
      if (found) return found;
    } catch (error) {
      cause = `: ${messageOf(error)}`;
    }
    await delay(intervalMs);
  }
  throw new UserError(`Gave up waiting for ${what} after ${formatDuration(timeoutMs)}${cause}`);
}
