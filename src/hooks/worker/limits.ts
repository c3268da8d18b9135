// Enforces the limits on time and memory from inside the thread, which under Deno is the only place that can.
import process from "node:process";
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext, Script } from "node:vm";
import type { FromThread } from "../messages.ts";
import { type Owner, owners, send, settings } from "./context.ts";

const { memoryBytes, timeoutMs, request, missedMs } = settings;
/** Taken before the hook's `process.exit` replaces it. */
const { exit } = process;
/** Not counted against the hook. Under Node, from source, it includes 10 MB for the library that strips types. */
const externalAtStart = getHeapStatistics().external_memory;
const startScript = new Script("globalThis[Symbol.for('orkestra.start')]()");
const busyAfterReturning = new Set<Owner>();
/** Whose code the last check found running, unless the thread has answered since. */
let lastFound: Owner | undefined;
export let hasExited = false;

/** Hook code calls this in every loop and function. It does nothing until the main thread asks for a check. */
export function checkpoint(): void {
  const elapsedMs = Atomics.load(request, 0);
  if (elapsedMs === 0) return;
  if (elapsedMs < 0 || Atomics.compareExchange(request, 0, elapsedMs, 0) < 0) exitThread();
  const owner = owners.getStore();
  // The time of checks missed for lack of CPU is charged only to a call that ran both before and after them.
  const missed = Atomics.exchange(missedMs, 0, 0);
  if (owner) charge(owner, owner === lastFound ? elapsedMs + missed : elapsedMs);
  lastFound = owner;
  checkMemory();
}

function charge(owner: Owner, elapsedMs: number): void {
  const now = performance.now();
  owner.busyMs += Math.min(elapsedMs, now - owner.checkedAt);
  owner.checkedAt = now;
  if (owner.hasReturned) busyAfterReturning.add(owner);
  if (owner.busyMs > timeoutMs) exitThread({ type: "overran", key: owner.key });
}

/** Code that a call leaves running, such as a timer that refreshes a cache, is at fault only if it never yields. */
export function noteYield(): void {
  for (const owner of busyAfterReturning) owner.busyMs = 0;
  busyAfterReturning.clear();
  lastFound = undefined;
}

function isOverLimit(): boolean {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory - externalAtStart > memoryBytes;
}

export function checkMemory(): void {
  if (!isOverLimit()) return;
  // Garbage doesn't count. Buffers are freed in the background, which the second collection waits for.
  setFlagsFromString("--expose-gc");
  runInNewContext("globalThis.gc?.(); globalThis.gc?.()");
  if (isOverLimit()) exitThread({ type: "outOfMemory" });
}

/** Under Deno an exit unwinds the stack, but more callbacks may run, and a second exit would spin for ever. */
export function exitThread(why?: FromThread): never {
  if (!hasExited) {
    hasExited = true;
    if (why) send(why);
    Atomics.store(request, 0, -1);
    exit(1);
  }
  throw new Error("The hook's thread has been stopped");
}

/** Under Deno, a script's timeout is all that can stop a built-in operation, such as a runaway regular expression. */
export function withWatchdog(start: () => unknown, key: string): unknown {
  if (!process.versions.deno) return start();
  Reflect.set(globalThis, Symbol.for("orkestra.start"), start);
  const startedAt = performance.now();
  try {
    return startScript.runInThisContext({ timeout: Math.ceil(timeoutMs), displayErrors: false });
  } catch (error) {
    // The hook may run scripts too, with shorter timeouts of its own.
    const isOurs = Object(error).code === "ERR_SCRIPT_EXECUTION_TIMEOUT" && performance.now() - startedAt >= timeoutMs;
    if (isOurs) exitThread({ type: "overran", key });
    throw error;
  }
}
