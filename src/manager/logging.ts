import { getJsonLinesFormatter, getTextFormatter, type TextFormatter } from "@logtape/logtape";
import process from "node:process";
import type { LogFields, Logger } from "../common/logger.ts";
import type { Log } from "../hooks/types.ts";
import { type Diagnostics, locate } from "../katalog/diagnostics.ts";

const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;
export type LogLevel = typeof LOG_LEVELS[number];
export type LogFormat = "text" | "json";

interface LoggerOptions {
  level: LogLevel;
  format: LogFormat;
  /** Takes one line, with its newline. Standard error unless given. */
  write?(line: string): void;
}

const RESERVED_KEYS = new Set(["@timestamp", "level", "message", "logger"]);
/** Whatever can end a line, drive a terminal or reorder the text around it. */
const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;
const BARE_VALUE = /^[^\s"=\\]+$/;

/** Records go straight to logtape's formatters, because its `configure` is global. */
export function createLogger(options: LoggerOptions): Logger {
  const { write = (line: string) => void process.stderr.write(line) } = options;
  const format = options.format === "json" ? getJsonLinesFormatter({ properties: "flatten" }) : textFormatter();

  const at = (level: LogLevel) => (message: string, fields: LogFields = {}) => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(options.level)) return;
    const line = format({
      category: ["orkestra"],
      level: level === "warn" ? "warning" : level,
      timestamp: Date.now(),
      message: [message],
      rawMessage: message,
      properties: plainFields(fields),
    });
    write(`${line.replace(/\n$/, "").replace(UNPRINTABLE, escapeCharacter)}\n`);
  };
  return loggerOver(atEachLevel(at));
}

/** Writes to `log`, adding `context` to every record. */
export function loggerOver(log: Log, context: LogFields = {}): Logger {
  const at = (level: LogLevel) => (message: string, fields?: LogFields) =>
    log[level](message, { ...context, ...fields });
  return { ...atEachLevel(at), with: (fields) => loggerOver(log, { ...context, ...fields }) };
}

function atEachLevel(at: (level: LogLevel) => Log["info"]): Log {
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

/** Logs the warnings and notes of a Katalog that has no errors. */
export function logDiagnostics(diagnostics: Diagnostics, log: Logger): void {
  for (const { severity, message, origin, hint } of diagnostics.all) {
    log[severity === "warning" ? "warn" : "info"](message, { position: origin && locate(origin), hint });
  }
}

function textFormatter(): TextFormatter {
  return getTextFormatter({
    timestamp: "rfc3339",
    level: (level) => (level === "warning" ? "warn" : level).toUpperCase().padEnd(5),
    format({ timestamp, level, record }) {
      const fields = Object.entries(record.properties).map(([key, value]) => ` ${textOf(key)}=${textOf(value)}`);
      return `${timestamp} ${level} ${record.message.join("")}${fields.join("")}`;
    },
  });
}

function textOf(value: unknown): string {
  return typeof value === "string" && BARE_VALUE.test(value) ? value : JSON.stringify(value);
}

/** Fields as plain JSON, under names that can't replace the record's own. */
function plainFields(fields: LogFields): LogFields {
  return Object.fromEntries(
    Object.entries(fields).filter(([, value]) => value !== undefined)
      .map(([key, value]) => [RESERVED_KEYS.has(key) ? `field.${key}` : key, plainValue(value)]),
  );
}

function plainValue(value: unknown): unknown {
  if (typeof value === "string") return value;
  try {
    return JSON.parse(JSON.stringify(value, (_key, item: unknown) => {
      if (item instanceof Error) return item.message;
      return typeof item === "bigint" ? `${item}` : item;
    }));
  } catch {
    // A cycle or a function must not make logging throw.
    return `[${typeof value}]`;
  }
}

/** Valid inside a JSON string too. */
function escapeCharacter(character: string): string {
  return character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
