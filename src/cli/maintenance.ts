// What the commands that take a CRD share: loading the Katalog if there is one, connecting, progress and signals.
import { existsSync } from "node:fs";
import { systemClock as clock } from "../common/clock.ts";
import { UserError } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { counted } from "../common/numbers.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { findKind, findServedKind, type FoundKind } from "../crds/find-kind.ts";
import { Diagnostics } from "../katalog/diagnostics.ts";
import { DEFAULT_FILES } from "../katalog/load.ts";
import type { BulkEditOptions, Failure, InstanceEditOptions } from "../kube/bulk-edit.ts";
import type { ClusterServices } from "../kube/client.ts";
import { connect } from "../kube/connect.ts";
import type { ClusterTarget } from "../kube/find-access.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { type CompiledKatalog, loadUnchecked } from "../load/load.ts";
import { DEFAULT_INSTANCE } from "../metadata/marks.ts";
import type { FileFlags, OutputFormat } from "./options.ts";
import { stopSignal } from "./signals.ts";
import type { Terminal } from "./terminal.ts";

export interface MaintenanceFlags extends FileFlags, ClusterTarget {
  dryRun?: boolean;
  concurrency: number;
  output?: OutputFormat;
  instance?: string;
  namespace?: string[];
  /** Whether errors in the folder's default Katalog end the command, as those in one named by `--file` always do. */
  needsValidKatalog?: boolean;
}

const REDRAW_MS = 100;
const LOG_PROGRESS_MS = 5000;
const CLEAR_LINE = "\r\x1b[K";

export async function maintain<T>(
  word: string,
  flags: MaintenanceFlags,
  terminal: Terminal,
  work: (kind: FoundKind, conversion: Conversion | undefined, options: InstanceEditOptions) => Promise<T>,
): Promise<T> {
  const compiled = await loadKatalogIfAny(flags, terminal);
  const log = logTo(terminal);
  const { client } = await connect(flags, { clock, log });
  try {
    const found = await findKind(client, word, compiled?.katalog.entries ?? []);
    const { crd } = found;
    const conversion = compiled?.conversions.find(({ group, kind }) => group === crd?.group && kind === crd.kind);
    return await work(found, conversion, {
      client,
      clock,
      instance: flags.instance ?? DEFAULT_INSTANCE,
      namespaces: flags.namespace,
      concurrency: flags.concurrency,
      dryRun: !!flags.dryRun,
      signal: stopSignal(log),
      onProgress: progressOn(terminal),
    });
  } finally {
    if (terminal.interactive) terminal.err.write(CLEAR_LINE);
    client.close();
  }
}

/** For a command that a CR's author may run, who often can't read CRDs. */
export async function withServedKind(
  word: string,
  flags: FileFlags & ClusterTarget,
  terminal: Terminal,
  work: (kind: KindInfo, services: ClusterServices & { signal: AbortSignal }) => Promise<void>,
): Promise<void> {
  const compiled = await loadKatalogIfAny(flags, terminal);
  const log = logTo(terminal);
  const { client } = await connect(flags, { clock, log });
  try {
    const kind = await findServedKind({ client, clock, log }, word, compiled?.katalog.entries ?? []);
    await work(kind, { client, clock, log, signal: stopSignal(log) });
  } finally {
    client.close();
  }
}

export function reportFailures(failures: readonly Failure[], verb: string, terminal: Terminal): void {
  for (const { object, reason } of failures) terminal.say(`error: Cannot ${verb} "${object}": ${reason}`);
}

/** Ends the command unless it got through every object. `done` is what was to happen to them, such as "deleted". */
export function requireComplete(result: { failures: readonly Failure[]; interrupted: boolean }, done: string): void {
  const { failures, interrupted } = result;
  if (failures.length > 0) throw new UserError(`${counted(failures.length, "object")} could not be ${done}`);
  if (interrupted) throw new UserError("Interrupted. It is safe to run this again");
}

export async function loadKatalogIfAny(
  flags: FileFlags & ClusterTarget & Pick<MaintenanceFlags, "needsValidKatalog">,
  terminal: Terminal,
): Promise<CompiledKatalog | undefined> {
  if (!flags.file && !DEFAULT_FILES.some((name) => existsSync(name))) return undefined;
  const diagnostics = new Diagnostics();
  const compiled = await loadUnchecked(flags.file ?? [], { offline: flags.offline, cluster: flags }, diagnostics);
  if (!diagnostics.failed) return compiled;
  if (flags.file || flags.needsValidKatalog) terminal.report(diagnostics);
  terminal.say('warning: The Katalog in this folder has errors, so it is not used. "ork validate" lists them');
  return undefined;
}

export function logTo(terminal: Pick<Terminal, "interactive" | "err" | "say">): Logger {
  const say = (level: string): Logger["info"] => (message, fields = {}) => {
    if (terminal.interactive) terminal.err.write(CLEAR_LINE);
    const details = Object.values(fields).join(", ");
    terminal.say(`${level}: ${message}${details && ` (${details})`}`);
  };
  const log: Logger = { debug() {}, info: say("note"), warn: say("warning"), error: say("error"), with: () => log };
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
