import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Origin } from "../katalog/source.ts";
import type { Mistake } from "./fields.ts";
import type { Shape } from "./shape.ts";

/** What is known at the place in a Katalog where a value is checked. */
export interface CheckContext {
  /** What templates see as `$`. */
  readonly root: Shape;
  /** The optional fields that a condition has shown to be there. */
  readonly present: ReadonlySet<string>;
  /** As in status and conditions, where nothing fails for being missing. */
  readonly lenient?: boolean;
  /** The value decides which children exist, so a path that is wrongly nil would prune them. */
  readonly decidesExistence?: boolean;
  readonly diagnostics: Diagnostics;
}

/** A copy that also knows the optional fields `names` to be there. */
export function withPresent<T extends Pick<CheckContext, "present">>(known: T, names: readonly string[]): T {
  return { ...known, present: new Set([...known.present, ...names]) };
}

export function report({ message, hint, leniency }: Mistake, origin: Origin, context: CheckContext): void {
  const isError = !leniency || (leniency === "error-if-it-may-prune" && context.decidesExistence);
  context.diagnostics[isError ? "error" : "warning"](origin, message, hint);
}
