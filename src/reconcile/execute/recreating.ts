// When a refused update leads to a new child, and what the CR's author is told where it doesn't.
import { CLAIM } from "../../metadata/marks.ts";
import type { Blocker } from "../../render/progress.ts";
import type { Child } from "../../render/child.ts";
import { isImmutableError, saysImmutable } from "../api-errors.ts";
import { isIrreplaceable, mayHoldData } from "../decide/safety.ts";

/** A value that may only grow, and that a resizer has grown, is no request to delete anything. Nor is a smaller claim. */
export function mayRecreate({ options, groupKind }: Child, error: unknown, isRepair = false): boolean {
  return !!options.recreate && (isRepair || groupKind === CLAIM ? saysImmutable(error) : isImmutableError(error));
}

export function wayOut({ groupKind, options, live }: Child, { reason, stalled }: Blocker, isRepair: boolean): string {
  if (!stalled || !live) return "";
  if (isRepair) return '. Someone else has changed it. Declare their value, or list the field in "ignore"';
  if (reason !== "ImmutableField") return ". Correct or undo the change";
  if (mayHoldData({ groupKind, live })) {
    return '. Undo the change, or set "recreate: true", which deletes it and its data';
  }
  if (isIrreplaceable({ groupKind, live })) return ". Undo the change, or move its data and delete it";
  return options.recreate ? ". Undo the change" : '. Undo the change, or set "recreate: true"';
}
