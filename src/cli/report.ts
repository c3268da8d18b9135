import { UserError } from "../common/errors.ts";
import { type Diagnostics, formatDiagnostic } from "../katalog/diagnostics.ts";
import { counted } from "./output.ts";
import type { Terminal } from "./terminal.ts";

/** Prints every diagnostic, and ends the command if any is an error. */
export function reportDiagnostics(diagnostics: Diagnostics, terminal: Terminal): void {
  for (const diagnostic of diagnostics.all) {
    terminal.err.write(`${formatDiagnostic(diagnostic, { color: terminal.color })}\n\n`);
  }
  throwIfFailed(diagnostics);
}

export function throwIfFailed(diagnostics: Diagnostics): void {
  const { errors } = diagnostics;
  if (errors.length > 0) throw new UserError(`Found ${counted(errors.length, "error")}`);
}
