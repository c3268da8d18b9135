import type { Logger } from "../common/logger.ts";
import { type Diagnostics, locate } from "../katalog/diagnostics.ts";

/** Logs the warnings and notes of a Katalog that has no errors. */
export function logDiagnostics(diagnostics: Diagnostics, log: Logger): void {
  for (const { severity, message, origin, hint } of diagnostics.all) {
    log[severity === "warning" ? "warn" : "info"](message, { position: origin && locate(origin), hint });
  }
}
