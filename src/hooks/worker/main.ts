// The entry point of a hook's thread.
import { readlinkSync } from "node:fs";
import process from "node:process";
import { setImmediate } from "node:timers";
import { parentPort } from "node:worker_threads";
import { contextOf, describeThrown, type HookCall } from "../call.ts";
import type { ToThread } from "../messages.ts";
import { trackStatusReads } from "../status-reads.ts";
import type { Hooks } from "../types.ts";
import { type Owner, owners, send, settings } from "./context.ts";
import { checkMemory, checkpoint, exitThread, hasExited, noteYield, withWatchdog } from "./limits.ts";
import { loadHooks } from "./loader.ts";
import { captureOutput, logFor } from "./log.ts";
import { readerFor, settleRead } from "./reads.ts";

const running = new Map<number, AbortController>();
let hooks: Hooks;

function receive(message: ToThread): void {
  if (hasExited) return;
  if (Atomics.load(settings.request, 0) < 0) exitThread();
  if (message.type === "call") {
    if (running.size > 0) checkMemory();
    const owner = { key: message.key, checkedAt: performance.now(), busyMs: 0, hasReturned: false };
    owners.run(owner, run, message.id, owner, { ...message.call, read: readerFor(message.id) });
  } else if (message.type === "answer") settleRead(message);
  else if (message.type === "abort") {
    send({ type: "failed", id: message.id, reason: message.reason });
    running.get(message.id)?.abort(new Error(message.reason));
  } else {
    checkpoint();
    noteYield();
    send({ type: "pong" });
  }
}

async function run(id: number, owner: Owner, call: HookCall): Promise<void> {
  const { key } = owner;
  const controller = new AbortController();
  running.set(id, controller);
  let value: unknown;
  let statusReads: string[][];
  try {
    const context = contextOf(call, logFor(key), controller.signal);
    statusReads = trackStatusReads(context.cr);
    value = await withWatchdog(() => hooks[call.hook]?.(context), key);
    // A rejection that the hook left behind surfaces now, while there is still a call to fail.
    await new Promise((resolve) => setImmediate(resolve));
  } catch (error) {
    return send({ type: "failed", id, reason: explain(error) });
  } finally {
    running.delete(id);
    Object.assign(owner, { hasReturned: true, busyMs: 0 });
  }
  // Quick calls could otherwise keep a great deal between two checks.
  checkMemory();
  try {
    send({ type: "returned", id, value: call.hook === "reconcile" ? value : undefined, statusReads });
  } catch (error) {
    send({ type: "failed", id, reason: `its result must be plain data: ${(error as Error).message}` });
  }
}

function explain(thrown: unknown): string {
  return describeThrown(thrown, settings.modules.filter(({ isPackaged }) => !isPackaged).map(({ path }) => path));
}

function taskId(): number | undefined {
  try {
    return Number(readlinkSync("/proc/thread-self").split("/").at(-1));
  } catch {
    return undefined;
  }
}

function exitBroken(reason: string): never {
  exitThread({ type: "broken", reason, key: owners.getStore()?.key });
}

function onFatal(what: string): (thrown: unknown) => void {
  return (thrown) => {
    if (!hasExited) exitBroken(`${what}: ${explain(thrown)}`);
  };
}

captureOutput();
process.exit = (code) => exitBroken(`it ended its thread with exit code ${code ?? 0}`);
process.abort = () => process.exit(134);
process.on("unhandledRejection", onFatal("a promise was rejected and nothing handled it"));
process.on("uncaughtException", onFatal("an error was thrown outside any call"));
parentPort!.on("message", receive);
loadHooks().then((loaded) => {
  hooks = loaded.hooks;
  send({ type: "loaded", taskId: taskId() });
}, onFatal("its module threw while loading"));
