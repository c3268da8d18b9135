import type { Logger } from "../common/logger.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { createLogger, logDiagnostics, type LogFormat } from "../manager/logging.ts";
import type { RuntimeFlags } from "./options.ts";
import type { Terminal } from "./terminal.ts";

/** Refuses a faulty Katalog. Otherwise it gives the logger, with the Katalog's warnings already logged. */
export function openLog(flags: RuntimeFlags, diagnostics: Diagnostics, terminal: Terminal, format: LogFormat): Logger {
  if (diagnostics.failed) terminal.report(diagnostics);
  const log = createLogger({
    level: flags.logLevel,
    format: flags.logFormat ?? format,
    write: (line) => terminal.err.write(line),
  });
  logDiagnostics(diagnostics, log);
  return log;
}
