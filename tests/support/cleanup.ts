import { afterEach } from "node:test";

const cleanups = [];

afterEach(async () => {
  for (const cleanup of cleanups.splice(0)) await cleanup();
});

/** Runs `cleanup` when the running test ends. Deno skips `t.after` for tests inside a `describe`. */
export function afterTest(cleanup, { first = false } = {}) {
  cleanups[first ? "unshift" : "push"](cleanup);
}
