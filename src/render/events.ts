// Works out which of an entry's Events are due for a CR.
import type { DeclaredEvent } from "../compile/signals.ts";
import { AwaitsHook, RenderError } from "../expression/errors.ts";
import { evaluateText, leniently, type Scope, unmetConditions } from "../expression/evaluate.ts";
import { guardReads } from "../expression/expression.ts";

export type NewEvent = {
  readonly type: DeclaredEvent["type"];
  readonly reason: string;
  readonly message: string;
};

interface Judged {
  /** The ids of those whose conditions hold, to be passed as `before` next time. */
  readonly holding: string[];
  readonly turnedTrue: NewEvent[];
  readonly faults: RenderError[];
}

/** One that can't be judged counts as it did before, so that a passing fault neither repeats nor loses it. */
export function judgeEvents(declared: readonly DeclaredEvent[], scope: Scope, before: readonly string[]): Judged {
  const judged: Judged = { holding: [], turnedTrue: [], faults: [] };
  for (const { id, type, reason, message, guard } of declared) {
    let holds = before.includes(id);
    const isHidden = guardReads(guard).some(([root, key = ""]) => root === "cross" && scope.unknownCross?.has(key));
    try {
      const isMet = isHidden ? holds : unmetConditions(guard, scope).length === 0;
      if (isMet && !holds) {
        judged.turnedTrue.push({ type, reason, message: evaluateText(message, leniently(scope)) || reason });
      }
      holds = isMet;
    } catch (error) {
      if (error instanceof RenderError) judged.faults.push(error);
      else if (!(error instanceof AwaitsHook)) throw error;
    }
    if (holds) judged.holding.push(id);
  }
  return judged;
}

export function describeEvent({ type, reason, message }: NewEvent): string {
  return `the ${type} Event ${reason}: ${message}`;
}
