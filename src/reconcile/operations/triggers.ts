// Finds out which operations are due, and which of them may start. It is pure.
import { canonicalJson, type Json, jsonEqual } from "../../common/json.ts";
import { type Operation, subjectOf } from "../../compile/operations/operation.ts";
import { AwaitsHook, recover, RenderError } from "../../expression/errors.ts";
import { evaluate, leniently, placing, type Scope, unmetConditions } from "../../expression/evaluate.ts";
import type { Condition, Guard } from "../../expression/expression.ts";
import { nextScheduled } from "../../expression/time.ts";
import { ANY } from "../../kube/field-type.ts";
import { type Ledger, ledgerIn, type Standing, standingIn } from "../../metadata/ledger.ts";
import { hasPrevious } from "../../metadata/rotation.ts";
import { hasId } from "../../render/operations/sets.ts";
import type { Rendering } from "../../render/render.ts";
import type { Facts } from "../decide/facts.ts";
import { isUnsettled, presentValue } from "../decide/holds.ts";
import type { Due } from "./move.ts";
import { describeCondition } from "./words.ts";

/** The record holds it three times during a run. */
const LONGEST_VALUE = 8192;
/** Operations that trigger each other would otherwise spin. */
const BURST = { runs: 10, ms: 60_000 };

export interface Outlook {
  /** With every trigger as it now stands. It must be stored before any child is written. */
  readonly ledger: Ledger;
  /** The operations that are due, in order. */
  readonly due: readonly Due[];
  /** Triggers that can't be judged. */
  readonly faults: readonly RenderError[];
}

export function outlookOf(facts: Facts, rendering: Rendering): Outlook {
  const before = ledgerIn(facts.record);
  const standings: Ledger["standings"] = {};
  const due: Due[] = [];
  const faults: RenderError[] = [];
  for (const operation of facts.revision.operations) {
    standings[operation.name] = { ...standingIn(before, operation.name), due: undefined };
    recover(
      () => {
        const standing = standings[operation.name] = judge(facts, operation, rendering, before);
        const obstacle = obstacleTo(facts, operation, standing, rendering, before);
        if (!standing.due) return;
        due.push({
          operation,
          cause: standing.due,
          obstacle,
          from: standing.value,
          to: presentValue(operation, rendering),
        });
      },
      RenderError,
      (fault) => faults.push(fault),
    );
  }
  const { run } = before;
  if (run) standings[run.operation] ??= standingIn(before, run.operation);
  return { ledger: { ...before, standings }, due, faults };
}

function judge(facts: Facts, operation: Operation, rendering: Rendering, ledger: Ledger): Standing {
  const { trigger, name } = operation;
  const { subject, value, declined, schedule, hasFired, ...rest } = standingIn(ledger, name);
  const withCause = (standing: Standing, hasCome: boolean): Standing => (
    { ...rest, ...standing, due: rest.request ? "request" : hasCome ? trigger?.is : undefined }
  );
  if (trigger?.is === "when") {
    const isMet = unmet({ when: trigger.conditions, anyOf: [] }, rendering.scope).length === 0;
    return withCause({ hasFired: (isMet && hasFired) || undefined }, isMet && !hasFired);
  }
  if (trigger?.is === "schedule") {
    const next = scheduleOf(facts, operation, rendering.scope, schedule);
    return withCause({ schedule: next }, !!next && facts.world.timeline.hasReached(next.next));
  }

  const present = presentValue(operation, rendering);
  const isKnown = subject !== undefined && subject === subjectOf(operation);
  if (present === undefined || (isKnown && ledger.run?.operation === name)) {
    return withCause(isKnown ? { subject, value, declined } : {}, false);
  }
  if (canonicalJson(present).length > LONGEST_VALUE) {
    throw new RenderError(trigger!, `"change" follows a value of at most ${LONGEST_VALUE} characters`);
  }
  if (!isKnown) return withCause(firstSight(facts, operation, rendering, present, ledger), false);
  if (isUnsettled(facts, operation, rendering)) {
    const isDeclined = declined !== undefined && jsonEqual(declined, present);
    return withCause({ subject, value, declined: isDeclined ? declined : undefined }, !isDeclined);
  }
  // Putting the old value back ends the matter.
  return withCause({ subject, value: present, failure: declined === undefined ? rest.failure : undefined }, false);
}

function firstSight(
  facts: Facts,
  operation: Operation,
  { children }: Rendering,
  present: Json,
  ledger: Ledger,
): Standing {
  const { trigger } = operation;
  const subject = subjectOf(operation);
  // An operation that has only been renamed must go on holding its children.
  const [, former] =
    Object.entries(ledger.standings).find(([name, standing]) =>
      standing.subject === subject && !facts.revision.operations.some((other) => other.name === name)
    ) ?? [];
  if (former) return { subject, value: former.value, declined: former.declined, failure: former.failure };
  const secret = trigger?.is === "rotation" && children.find((child) => hasId(child, [trigger.id]))?.live;
  return { subject, value: secret && hasPrevious(secret) ? Math.max(Number(present) - 1, 0) : present };
}

function scheduleOf(
  { revision, world }: Facts,
  { trigger }: Operation,
  scope: Scope,
  known: Standing["schedule"],
): Standing["schedule"] {
  if (trigger?.is !== "schedule") return undefined;
  const written = recover(() => evaluate(trigger.schedule, ANY, leniently(scope)) ?? "", AwaitsHook, () => undefined);
  if (written === undefined || written === "") return written === "" ? undefined : known;
  const key = canonicalJson([written, revision.entry.timeZone ?? null]);
  if (known?.key === key) return known;
  return { key, next: placing(trigger.schedule, () => nextScheduled(written, world.timeline.now, scope.budget)) };
}

function unmet(guard: Guard, scope: Scope): readonly Condition[] {
  return recover(() => unmetConditions(guard, scope), AwaitsHook, () => [...guard.when, ...guard.anyOf]);
}

function obstacleTo(
  facts: Facts,
  operation: Operation,
  { due }: Standing,
  rendering: Rendering,
  { run, recent }: Ledger,
): string | undefined {
  const { guard, trigger } = operation;
  // A condition with `for` counts its time whether or not the operation is due.
  const isAsked = due || [...guard.when, ...guard.anyOf].some(({ lasting }) => lasting);
  const [condition] = isAsked ? unmet(guard, rendering.scope) : [];
  if (!due) return undefined;
  if (condition) return describeCondition(condition);
  if (run) return `run ${run.number} of "${run.operation}" to end`;
  if (trigger?.is === "rotation" && !isUnsettled(facts, operation, rendering)) return `"${trigger.id}" to be rotated`;
  const earlier = due === "when" ? recent[BURST.runs - 1] : undefined;
  return earlier && !facts.world.timeline.hasReached(earlier.startedAt + BURST.ms)
    ? `a pause, since ${BURST.runs} runs have begun within a minute`
    : undefined;
}

/** The standing of an operation whose trigger has been answered, by a run or by abandoning it. */
export function answered(facts: Facts, operation: Operation, scope: Scope | undefined, standing: Standing): Standing {
  const schedule = scope && recover(() => scheduleOf(facts, operation, scope, undefined), RenderError, () => undefined);
  const hasFired = operation.trigger?.is === "when" || undefined;
  return { ...standing, request: undefined, due: undefined, schedule, hasFired };
}
