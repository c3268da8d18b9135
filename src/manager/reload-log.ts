import { jsonEqual } from "../common/json.ts";
import type { Services } from "../controller/services.ts";
import type { RefusalCause, ReloadReport } from "../controller/view.ts";
import { type Diagnostic, type Diagnostics, locate } from "../katalog/diagnostics.ts";
import type { Difference } from "./diff.ts";
import { logDiagnostics } from "./logging.ts";

export interface Refusal {
  cause: RefusalCause;
  errors: readonly Diagnostic[];
}

interface Accepted {
  difference: Difference | undefined;
  diagnostics: Diagnostics;
  /** What only a restart would change. */
  warnings: string[];
}

/** Tells the log, the routes and the metrics how reloads went. A reload that nobody asked for is logged only if it is news. */
export class ReloadLog {
  readonly #options: Pick<Services, "clock" | "log" | "metrics">;
  #report: ReloadReport;

  constructor(options: Pick<Services, "clock" | "log" | "metrics">) {
    this.#options = options;
    this.#report = { generation: 1, loadedAt: options.clock.date().toISOString(), refused: null, warnings: [] };
  }

  get report(): ReloadReport {
    return this.#report;
  }

  refused({ cause, errors: found }: Refusal, wasAsked: boolean): void {
    const { log, metrics } = this.#options;
    const errors = found.map(({ message, origin, hint }) => ({ message, position: origin && locate(origin), hint }));
    const before = this.#report.refused;
    this.#report = { ...this.#report, refused: { cause, errors } };
    if (!wasAsked && before && jsonEqual(before.errors, errors)) return;
    metrics.countReload("refused", cause);
    for (const { message, ...fields } of errors) log.error(message, fields);
    log.error("Refused the new Katalog, so the last good one keeps running", { cause });
  }

  accepted({ difference, diagnostics, warnings }: Accepted, wasAsked: boolean): void {
    const { log, metrics, clock } = this.#options;
    const before = this.#report;
    for (const warning of warnings) if (!before.warnings.includes(warning)) log.warn(warning);
    this.#report = { ...before, refused: null, warnings };
    if (!difference && !wasAsked && !before.refused) return log.debug("No entry has changed");
    logDiagnostics(diagnostics, log);
    metrics.countReload(difference ? "applied" : "unchanged");
    if (!difference) return log.info("Reloaded the Katalog, and no entry has changed");
    const generation = before.generation + 1;
    this.#report = { ...this.#report, generation, loadedAt: clock.date().toISOString() };
    const names = Object.entries(difference).flatMap(([key, list]) => list.length > 0 ? [[key, list.join(",")]] : []);
    log.info("Reloaded the Katalog", { generation, ...Object.fromEntries(names) });
  }
}
