// What `migrate`, `release` and `prune` share: loading the Katalog if there is one, connecting, progress and signals.
import { existsSync } from "node:fs";
import { DEFAULT_FILES } from "../katalog/load.ts";
import { type CompiledKatalog, loadUnchecked } from "../load/load.ts";
import { systemClock as clock } from "../common/clock.ts";
import { type Logger, silentLogger } from "../common/logger.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { Diagnostics } from "../katalog/diagnostics.ts";
import { connect } from "../kube/connect.ts";
import { findKind, type FoundKind } from "../crds/find-kind.ts";
import type { BulkEditOptions, Failure, InstanceEditOptions } from "../kube/bulk-edit.ts";
import type { ClusterFlags, FileFlags, OutputFormat } from "./options.ts";
import { reportDiagnostics } from "./report.ts";
import { stopOn } from "./signals.ts";
import type { Terminal } from "./terminal.ts";

export interface MaintenanceFlags extends FileFlags, ClusterFlags {
  dryRun?: boolean;
  concurrency: number;
  output?: OutputFormat;
  /** Whether to carry on if the folder's default Katalog has errors. One named by `--file` must always be valid. */
  ignoresFaultyKatalog?: boolean;
}

const REDRAW_MS = 100;
const LOG_PROGRESS_MS = 5000;
const CLEAR_LINE = "\r\x1b[K";

export async function maintain<T>(
  word: string,
  flags: MaintenanceFlags,
  terminal: Terminal,
  work: (kind: FoundKind, conversion: Conversion | undefined, options: BulkEditOptions) => Promise<T>,
): Promise<T> {
  const compiled = await loadKatalogIfAny(flags, terminal);
  const log = logTo(terminal);
  const { client } = await connect(flags, { clock, log });
  try {
    const found = await findKind(client, word, compiled?.katalog.entries ?? []);
    const conversion = compiled?.conversions.find(({ group, kind }) =>
      group === found.crd?.group && kind === found.crd.kind
    );
    return await work(found, conversion, {
      client,
      clock,
      concurrency: flags.concurrency,
      dryRun: !!flags.dryRun,
      signal: stopOn(["SIGINT", "SIGTERM"], clock, log),
      onProgress: progressOn(terminal),
    });
  } finally {
    if (terminal.interactive) terminal.err.write(CLEAR_LINE);
    client.close();
  }
}

export function reportFailures(failures: readonly Failure[], verb: string, terminal: Terminal): void {
  for (const { object, reason } of failures) terminal.say(`error: Cannot ${verb} "${object}": ${reason}`);
}

async function loadKatalogIfAny(flags: MaintenanceFlags, terminal: Terminal): Promise<CompiledKatalog | undefined> {
  if (!flags.file && !DEFAULT_FILES.some((name) => existsSync(name))) return undefined;
  const diagnostics = new Diagnostics();
  const compiled = await loadUnchecked(flags.file ?? [], { offline: flags.offline }, diagnostics);
  if (!diagnostics.failed) return compiled;
  if (flags.file || !flags.ignoresFaultyKatalog) reportDiagnostics(diagnostics, terminal);
  terminal.say('warning: The Katalog in this folder has errors, so it is not used. "ork validate" lists them');
  return undefined;
}

function logTo(terminal: Terminal): Logger {
  const say = (level: string): Logger["info"] => (message, fields = {}) => {
    if (terminal.interactive) terminal.err.write(CLEAR_LINE);
    const details = Object.values(fields).join(", ");
    terminal.say(`${level}: ${message}${details && ` (${details})`}`);
  };
  const log: Logger = {
    ...silentLogger,
    info: say("note"),
    warn: say("warning"),
    error: say("error"),
    with: () => log,
  };
  return log;
}

/** A terminal gets one line that is redrawn, and a log gets a line now and then. */
function progressOn(terminal: Terminal): BulkEditOptions["onProgress"] {
  let shownAt = clock.now();
  return (done, total) => {
    if (clock.now() - shownAt < (terminal.interactive ? REDRAW_MS : LOG_PROGRESS_MS)) return;
    shownAt = clock.now();
    const text = `${done} of ${total} objects`;
    terminal.err.write(terminal.interactive ? `${CLEAR_LINE}${text}` : `${text}\n`);
  };
}

/** For a command that acts on one runtime's marks, and so needs no Katalog. */
export function maintainRuntime<T>(
  word: string,
  flags: MaintenanceFlags & { instance: string; namespace?: string[] },
  terminal: Terminal,
  work: (kind: FoundKind, conversion: Conversion | undefined, options: InstanceEditOptions) => Promise<T>,
): Promise<T> {
  const scope = { instance: flags.instance, namespaces: flags.namespace };
  const forgiving = { ...flags, ignoresFaultyKatalog: true };
  return maintain(
    word,
    forgiving,
    terminal,
    (kind, conversion, options) => work(kind, conversion, { ...options, ...scope }),
  );
}
