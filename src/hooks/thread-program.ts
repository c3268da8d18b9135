// The code inside a hook's thread. It travels as text, so `serve` can use only its parameters and the globals.
import type { LogFields } from "../common/logger.ts";
import { contextOf, describeThrown, type HookCall } from "./call.ts";
import type { HookModule } from "./modules.ts";
import type { Hooks, Log } from "./types.ts";

export type ToThread =
  | { type: "call"; id: number; key: string; call: HookCall }
  | { type: "abort"; id: number; reason: string }
  | { type: "ping" };

export type FromThread =
  /** `taskId` is the id that Linux has for the thread. */
  | { type: "loaded"; taskId?: number }
  | { type: "returned"; id: number; value: unknown }
  | { type: "failed"; id: number; reason: string }
  /** `key` names the CR for which the faulty code was running, where that is known. */
  | { type: "broken"; reason: string; key?: string }
  | { type: "overran"; key: string }
  | { type: "log"; level: keyof Log; message: string; fields?: LogFields }
  | { type: "pong" }
  | { type: "outOfMemory" };

export interface ThreadData {
  modules: HookModule[];
  memoryBytes: number;
  timeoutMs: number;
  /** Shared, because a busy thread reads no messages. Negative asks for an exit, and positive (the ms since the last) for a check. */
  order: Int32Array;
  /** The time of the checks that came while `order` was still waiting to be taken. */
  missedMs: Int32Array;
}

/** A call, as all the code that it starts knows it, timers and promises included. */
interface Owner {
  readonly key: string;
  checkedAt: number;
  /** Estimated from how many checks have found its code running. */
  busyMs: number;
  hasReturned: boolean;
}

interface Builtins {
  "node:async_hooks": typeof import("node:async_hooks");
  "node:fs": typeof import("node:fs");
  "node:process": typeof import("node:process");
  "node:timers": typeof import("node:timers");
  "node:util": typeof import("node:util");
  "node:v8": typeof import("node:v8");
  "node:vm": typeof import("node:vm");
  "node:console": { Console: typeof import("node:console").Console };
  "node:stream": typeof import("node:stream");
  "node:worker_threads": typeof import("node:worker_threads");
}

function serve(
  builtin: <Name extends keyof Builtins>(name: Name) => Builtins[Name],
  toContext: typeof contextOf,
  describe: typeof describeThrown,
): void {
  const LOG_LINES_A_SECOND = 1000;
  const LONGEST_LOG_LINE = 16_384;
  const { parentPort, workerData } = builtin("node:worker_threads");
  const { inspect } = builtin("node:util");
  const process = builtin("node:process");
  const { modules: given, memoryBytes, timeoutMs, order, missedMs } = workerData as ThreadData;
  const modules = new Map(given.map((module) => [module.path, module]));
  const root = given[0]!.path;
  const { exit } = process;
  const exportsOf = new Map<string, object>();
  const evaluations = new Map<string, Promise<void>>();
  const running = new Map<number, AbortController>();
  const owners = new (builtin("node:async_hooks").AsyncLocalStorage)<Owner>();
  const busyAfterReturning = new Set<Owner>();
  const logged = { since: 0, lines: 0 };
  let hasLeft = false;
  /** Whose code the last check found running, unless the thread has answered since. */
  let lastFound: Owner | undefined;

  function send(message: FromThread): void {
    parentPort!.postMessage(message);
  }

  function explain(thrown: unknown): string {
    return describe(thrown, [...modules.keys()], inspect);
  }

  function isOverLimit(): boolean {
    const { used_heap_size, external_memory } = builtin("node:v8").getHeapStatistics();
    return used_heap_size + external_memory > memoryBytes;
  }

  function checkpoint(): void {
    const elapsedMs = Atomics.load(order, 0);
    if (elapsedMs === 0) return;
    if (elapsedMs < 0 || Atomics.compareExchange(order, 0, elapsedMs, 0) < 0) leave();
    const owner = owners.getStore();
    // A thread that is short of CPU misses checks. They are a call's only if it was running before them and after.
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
    if (owner.busyMs > timeoutMs) leave({ type: "overran", key: owner.key });
  }

  function checkMemory(): void {
    if (!isOverLimit()) return;
    // Garbage doesn't count. Buffers are freed in the background, which the second collection waits for.
    builtin("node:v8").setFlagsFromString("--expose-gc");
    builtin("node:vm").runInNewContext("globalThis.gc?.(); globalThis.gc?.()");
    if (isOverLimit()) leave({ type: "outOfMemory" });
  }

  /** Under Deno an exit unwinds the stack, but more callbacks may run, and a second exit would spin for ever. */
  function leave(why?: FromThread): never {
    if (!hasLeft) {
      hasLeft = true;
      if (why) send(why);
      Atomics.store(order, 0, -1);
      exit(1);
    }
    throw new Error("The hook's thread has been stopped");
  }

  /** Under Deno, a script's timeout is all that can stop a built-in operation, such as a runaway regular expression. */
  function withWatchdog(): (start: () => unknown, key: string) => unknown {
    if (!process.versions.deno) return (start) => start();
    const script = new (builtin("node:vm").Script)("globalThis[Symbol.for('orkestra.start')]()");
    return (start, key) => {
      Reflect.set(globalThis, Symbol.for("orkestra.start"), start);
      const startedAt = performance.now();
      try {
        return script.runInThisContext({ timeout: Math.ceil(timeoutMs), displayErrors: false });
      } catch (error) {
        // The hook may run scripts too, with shorter timeouts of its own.
        const isOurs = Object(error).code === "ERR_SCRIPT_EXECUTION_TIMEOUT" &&
          performance.now() - startedAt >= timeoutMs;
        if (isOurs) leave({ type: "overran", key });
        throw error;
      }
    };
  }

  function taskId(): number | undefined {
    try {
      return Number(builtin("node:fs").readlinkSync("/proc/thread-self").split("/").at(-1));
    } catch {
      return undefined;
    }
  }

  // Rationed, because each line is work for the main thread and a loop could bury it.
  function writeLog(level: keyof Log, text: unknown, fields?: LogFields, key?: string): void {
    if (Date.now() - logged.since >= 1000) Object.assign(logged, { since: Date.now(), lines: 0 });
    if (++logged.lines === LOG_LINES_A_SECOND) {
      send({ type: "log", level: "warn", message: "The hook logs too fast, so some lines are dropped" });
    }
    if (logged.lines >= LOG_LINES_A_SECOND) return;
    const message = (typeof text === "string" ? text : inspect(text)).slice(0, LONGEST_LOG_LINE);
    try {
      send({ type: "log", level, message, fields: { ...fields, ...key && { key } } });
    } catch {
      send({ type: "log", level, message, fields: { fields: inspect(fields), key } });
    }
  }

  function captureOutput(): void {
    const { Writable } = builtin("node:stream");
    const [debug, stdout, stderr] = (["debug", "info", "warn"] as const).map((level) =>
      new Writable({
        write(chunk, _encoding, done) {
          writeLog(level, String(chunk).trimEnd(), undefined, owners.getStore()?.key);
          done();
        },
      })
    );
    const { Console } = builtin("node:console");
    Object.assign(console, new Console(stdout!, stderr!), { debug: new Console(debug!).log });
    process.stdout.write = stdout!.write.bind(stdout);
    process.stderr.write = stderr!.write.bind(stderr);
  }

  /** Runs a module after those that it imports. `importers` is the way here, which a cycle must not wait for. */
  function evaluate(path: string, importers: string[]): Promise<void> {
    if (!evaluations.has(path)) {
      exportsOf.set(path, Object.defineProperty({}, "__esModule", { value: true }));
      evaluations.set(path, Promise.resolve().then(() => runModule(modules.get(path)!, [...importers, path])));
    }
    return evaluations.get(path)!;
  }

  async function runModule({ path, url, code, imports }: HookModule, importers: string[]): Promise<void> {
    for (const { path, dynamic } of imports) {
      if (!dynamic && !importers.includes(path)) await evaluate(path, importers);
    }
    const pathOf = (specifier: string) => imports.find((found) => found.specifier === specifier)?.path;
    const imported = (specifier: string) =>
      exportsOf.get(pathOf(specifier) ?? "") ?? builtin(specifier as keyof Builtins);
    async function importLater(specifier: string): Promise<object> {
      const target = pathOf(specifier);
      if (!target) return { ...imported(specifier), default: imported(specifier) };
      if (!importers.includes(target)) await evaluate(target, importers);
      return imported(specifier);
    }
    const meta = { url, filename: path, dirname: path.replace(/[/\\][^/\\]*$/, "") };
    const body = builtin("node:vm").runInThisContext(code, { filename: path });
    await body(exportsOf.get(path), imported, meta, importLater, checkpoint);
  }

  async function run(id: number, owner: Owner, call: HookCall): Promise<void> {
    const { key } = owner;
    const controller = new AbortController();
    running.set(id, controller);
    const at = (level: keyof Log) => (message: string, fields?: LogFields) => writeLog(level, message, fields, key);
    const log = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
    let value: unknown;
    try {
      const context = toContext(call, log, controller.signal);
      value = await watched(() => (exportsOf.get(root) as Hooks)[call.hook]?.(context), key);
      // A rejection that the hook left behind surfaces now, while there is still a call to fail.
      await new Promise((resolve) => builtin("node:timers").setImmediate(resolve));
    } catch (error) {
      return send({ type: "failed", id, reason: explain(error) });
    } finally {
      running.delete(id);
      Object.assign(owner, { hasReturned: true, busyMs: 0 });
    }
    // Quick calls could otherwise keep a great deal between two checks.
    checkMemory();
    try {
      send({ type: "returned", id, value: call.hook === "reconcile" ? value : undefined });
    } catch (error) {
      send({ type: "failed", id, reason: `its result must be plain data: ${(error as Error).message}` });
    }
  }

  function receive(message: ToThread): void {
    if (hasLeft) return;
    if (Atomics.load(order, 0) < 0) leave();
    if (message.type === "call") {
      if (running.size > 0) checkMemory();
      const owner = { key: message.key, checkedAt: performance.now(), busyMs: 0, hasReturned: false };
      owners.run(owner, run, message.id, owner, message.call);
    } else if (message.type === "abort") {
      send({ type: "failed", id: message.id, reason: message.reason });
      running.get(message.id)?.abort(new Error(message.reason));
    } else {
      checkpoint();
      // What a call leaves running, such as a timer that refreshes a cache, is at fault only if it never gives way.
      for (const owner of busyAfterReturning) owner.busyMs = 0;
      busyAfterReturning.clear();
      lastFound = undefined;
      send({ type: "pong" });
    }
  }

  function breakOff(reason: string): never {
    leave({ type: "broken", reason, key: owners.getStore()?.key });
  }

  function breaks(what: string): (thrown: unknown) => void {
    return (thrown) => {
      if (!hasLeft) breakOff(`${what}: ${explain(thrown)}`);
    };
  }

  const watched = withWatchdog();
  captureOutput();
  process.exit = (code) => breakOff(`it ended its thread with exit code ${code ?? 0}`);
  process.abort = () => process.exit(134);
  process.on("unhandledRejection", breaks("a promise was rejected and nothing handled it"));
  process.on("uncaughtException", breaks("an error was thrown outside any call"));
  parentPort!.on("message", receive);
  evaluate(root, []).then(() => send({ type: "loaded", taskId: taskId() }), breaks("its module threw while loading"));
}

export function threadProgram(): string {
  const functions = `(${serve})(require, ${contextOf}, ${describeThrown})`;
  // A bundler that keeps function names passes each function to a helper, whose own name may be minified.
  const helper = /([\w$]+)\([\w$]+,\s*"captureOutput"\)/.exec(functions)?.[1];
  return helper ? `{ const ${helper} = (value) => value; ${functions}; }` : functions;
}
