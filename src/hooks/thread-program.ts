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
  | { type: "loaded" }
  | { type: "returned"; id: number; value: unknown }
  | { type: "failed"; id: number; reason: string }
  | { type: "broken"; reason: string }
  | { type: "log"; level: keyof Log; message: string; fields?: LogFields }
  | { type: "pong" }
  | { type: "outOfMemory" };

export interface ThreadData {
  modules: HookModule[];
  memoryBytes: number;
  /** Shared, because a busy thread reads no messages. Non-zero asks for a memory check, and negative for an exit. */
  order: Int32Array;
}

interface Builtins {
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
  const { modules: given, memoryBytes, order } = workerData as ThreadData;
  const modules = new Map(given.map((module) => [module.path, module]));
  const root = given[0]!.path;
  const { exit } = process;
  const exportsOf = new Map<string, object>();
  const evaluations = new Map<string, Promise<void>>();
  const running = new Map<number, AbortController>();
  const logged = { since: 0, lines: 0 };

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
    if (Atomics.load(order, 0) === 0) return;
    if (Atomics.compareExchange(order, 0, 1, 0) < 0) leave();
    if (!isOverLimit()) return;
    // Garbage doesn't count. Buffers are freed in the background, which the second collection waits for.
    builtin("node:v8").setFlagsFromString("--expose-gc");
    builtin("node:vm").runInNewContext("globalThis.gc?.(); globalThis.gc?.()");
    if (!isOverLimit()) return;
    send({ type: "outOfMemory" });
    leave();
  }

  function leave(): never {
    Atomics.store(order, 0, -1);
    exit(1);
    // Under Deno the thread ends only once the stack has unwound.
    throw new Error("The hook's thread has been stopped");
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
          writeLog(level, String(chunk).trimEnd());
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

  async function run(id: number, key: string, call: HookCall): Promise<void> {
    const controller = new AbortController();
    running.set(id, controller);
    const at = (level: keyof Log) => (message: string, fields?: LogFields) => writeLog(level, message, fields, key);
    const log = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
    let value: unknown;
    try {
      value = await (exportsOf.get(root) as Hooks)[call.hook]?.(toContext(call, log, controller.signal));
      // A rejection that the hook left behind surfaces now, while there is still a call to fail.
      await new Promise((resolve) => builtin("node:timers").setImmediate(resolve));
    } catch (error) {
      return send({ type: "failed", id, reason: explain(error) });
    } finally {
      running.delete(id);
    }
    try {
      send({ type: "returned", id, value: call.hook === "reconcile" ? value : undefined });
    } catch (error) {
      send({ type: "failed", id, reason: `its result must be plain data: ${(error as Error).message}` });
    }
  }

  function receive(message: ToThread): void {
    if (message.type === "call") {
      run(message.id, message.key, message.call);
    } else if (message.type === "abort") {
      send({ type: "failed", id: message.id, reason: message.reason });
      running.get(message.id)?.abort(new Error(message.reason));
    } else {
      checkpoint();
      send({ type: "pong" });
    }
  }

  function breaks(what: string): (thrown: unknown) => void {
    return (thrown) => send({ type: "broken", reason: `${what}: ${explain(thrown)}` });
  }

  captureOutput();
  process.abort = () => process.exit(134);
  process.on("unhandledRejection", breaks("a promise was rejected and nothing handled it"));
  process.on("uncaughtException", breaks("an error was thrown outside any call"));
  parentPort!.on("message", receive);
  evaluate(root, []).then(() => send({ type: "loaded" }), breaks("its module threw while loading"));
}

export function threadProgram(): string {
  const functions = `(${serve})(require, ${contextOf}, ${describeThrown})`;
  // A bundler that keeps function names passes each function to a helper, whose own name may be minified.
  const helper = /([\w$]+)\([\w$]+,\s*"captureOutput"\)/.exec(functions)?.[1];
  return helper ? `{ const ${helper} = (value) => value; ${functions}; }` : functions;
}
