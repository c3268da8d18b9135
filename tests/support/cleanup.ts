import { afterEach } from "node:test";

const cleanups = [];

afterEach(async () => {
  const failures = [];
  for (const cleanup of cleanups.splice(0)) {
    await Promise.resolve().then(cleanup).catch((error) => failures.push(error));
  }
  if (failures.length > 0) throw new AggregateError(failures, "Cleaning up after a test failed");
});

/** Runs `cleanup` when the running test ends. Deno skips `t.after` for tests inside a `describe`. */
export function afterTest(cleanup, { first = false } = {}) {
  cleanups[first ? "unshift" : "push"](cleanup);
}
