import type { Revision } from "../../compile/revision.ts";
import { mayBeUnknown, type Scope, unmetConditions } from "../../expression/evaluate.ts";
import { readsOf } from "../../expression/expression.ts";
import { clockOf } from "../../expression/time.ts";
import { isCertain } from "../../render/certainty.ts";

/** Whether `deleteWhen` holds. A value that merely isn't known yet never deletes a CR. */
export function isExpired({ deleteWhen }: Revision, scope: Scope): boolean {
  if (deleteWhen.length === 0 || scope.needsHook?.(readsOf(deleteWhen))) return false;
  return unmetConditions({ when: deleteWhen, anyOf: [] }, scope).length === 0 &&
    readsOf(deleteWhen).every((path) => !mayBeUnknown(path, scope.data) || isCertain(path, scope));
}

/** As `isExpired`, but a `for` that has only now begun counts as over. Otherwise it would hide a deletion from a preview. */
export function wouldExpire(revision: Revision, scope: Scope): boolean {
  const budget = clockOf(scope.budget);
  return isExpired(revision, { ...scope, budget: budget.on(budget.timeline.withoutNewWaits()) });
}
