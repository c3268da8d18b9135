import type { Place } from "../../expression/errors.ts";
import type { Diagnostics } from "../../katalog/diagnostics.ts";
import { HOLE } from "./draft.ts";

export interface Finding {
  /** A function, since finding it means going through the whole child. */
  place(): Place;
  /** Goes after the field's name. */
  readonly problem: string;
  readonly hint?: string;
  readonly isDoubtful?: boolean;
}

const MOST_FINDINGS = 50;

/** What stalls every CR is an error. What stalls only some is a warning, since such a Katalog may be running well. */
export function reportAll(findings: readonly Finding[], stallsAll: boolean, diagnostics: Diagnostics): void {
  for (const { place, problem, hint, isDoubtful } of findings.slice(0, MOST_FINDINGS)) {
    const { origin, field } = place();
    const message = `${field.replaceAll(HOLE, "{{…}}")} ${problem}`;
    diagnostics[stallsAll && !isDoubtful ? "error" : "warning"](origin, message, hint);
  }
}
