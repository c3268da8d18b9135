import { setTimeout as delay } from "node:timers/promises";

const INTERVAL_MS = 50;

/** Retries until `check` neither throws nor returns `false`. For a lookup that may give undefined, use `waitFor`. */
export async function eventually<T>(check: () => T | Promise<T>, { timeoutMs = 60_000 } = {}): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (let pause = INTERVAL_MS / 5;; pause = Math.min(pause * 1.5, INTERVAL_MS * 5)) {
    try {
      const result = await check();
      if (result === false) throw new Error(`Still false after ${timeoutMs} ms: ${check}`);
      return result;
    } catch (error) {
      if (performance.now() >= deadline) throw error;
    }
    await delay(pause);
  }
}

/** Retries until `lookup` gives a truthy value, and returns it. */
export function waitFor<T>(
  lookup: () => T | Promise<T>,
  options: { timeoutMs?: number } = {},
): Promise<NonNullable<T>> {
  return eventually(async () => {
    const value = await lookup();
    if (!value) throw new Error(`Timed out while this gave ${value}: ${lookup}`);
    return value;
  }, options);
}
