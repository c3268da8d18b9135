import { Console } from "node:console";
import process from "node:process";
import { Writable } from "node:stream";
import { inspect } from "node:util";
import type { LogFields } from "../../common/logger.ts";
import type { Log } from "../types.ts";
import { owners, send } from "./context.ts";

const LOG_LINES_A_SECOND = 1000;
const LONGEST_LOG_LINE = 16_384;
const logged = { since: 0, lines: 0 };

export function logFor(key: string): Log {
  const at = (level: keyof Log) => (message: string, fields?: LogFields) => writeLog(level, message, fields, key);
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

/** Rate-limited, because each line is work for the main thread and a loop could overwhelm it. */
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

/** Sends `console`, standard output and standard error to the log. */
export function captureOutput(): void {
  const [debug, stdout, stderr] = (["debug", "info", "warn"] as const).map((level) =>
    new Writable({
      write(chunk, _encoding, done) {
        writeLog(level, String(chunk).trimEnd(), undefined, owners.getStore()?.key);
        done();
      },
    })
  );
  Object.assign(console, new Console(stdout!, stderr!), { debug: new Console(debug!).log });
  process.stdout.write = stdout!.write.bind(stdout);
  process.stderr.write = stderr!.write.bind(stderr);
}
