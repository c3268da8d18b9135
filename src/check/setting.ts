import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Origin } from "../katalog/source.ts";
import type { Mistake } from "./fields.ts";
import type { Shape } from "./shape.ts";

/** The place in a Katalog at which a value is checked. */
export interface Setting {
  /** What templates see as `$`. */
  readonly root: Shape;
  /** The optional fields that a condition has shown to be there. */
  readonly present: ReadonlySet<string>;
  /** As in status and conditions, where nothing fails for being missing. */
  readonly lenient?: boolean;
  /** The value decides which children exist, so a path that is wrongly nil would prune them. */
  readonly isDeciding?: boolean;
  readonly diagnostics: Diagnostics;
}

export function report({ message, hint, doubt }: Mistake, origin: Origin, { diagnostics, isDeciding }: Setting): void {
  const isError = !doubt || (doubt === "error-if-deciding" && isDeciding);
  diagnostics[isError ? "error" : "warning"](origin, message, hint);
}
