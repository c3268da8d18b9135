// The next move of a CR's operations: a run starts, goes from step to step, and ends. It is pure.
import { jsonEqual } from "../../common/json.ts";
import { type Operation, stepsOf } from "../../compile/operations/operation.ts";
import { type OperationRun, type PastRun, standingIn, withStanding } from "../../metadata/ledger.ts";
import { HASH_ANNOTATION } from "../../metadata/marks.ts";
import { type Child, describe } from "../../render/child.ts";
import { hasId, hasItsPatches } from "../../render/operations/sets.ts";
import { failuresIn } from "../change.ts";
import { Attempt, ending, failed } from "./attempt.ts";
import { hasEnded, jobOf } from "./job-step.ts";
import type { Move, Situation } from "./move.ts";
import { takeStep } from "./steps.ts";
import { answered, outlookOf } from "./triggers.ts";
import { describeCause, describeFailure } from "./words.ts";

const MOST_RECENT = 10;
/** For a stopped Job's pods to go, and for the children to be written at the end. Other operations wait meanwhile. */
const LONGEST_WIND_DOWN_MS = 5 * 60_000;

export function advance(situation: Situation): Move {
  const { ledger, rendering, facts: { revision, cr } } = situation;
  const { run } = ledger;
  if (!run) return start(situation);
  const operation = revision.operations.find(({ name, digest }) => name === run.operation && digest === run.digest);
  if (run.phase === "ending") return end(situation, run, operation);
  if (run.at.stop) return stop(situation, run, operation);
  const isLeaving = !!cr.metadata.deletionTimestamp || !!run.isAbandoned;
  if (operation && rendering) {
    const step = operation[run.phase][run.at.step];
    return step ? takeStep(new Attempt({ ...situation, rendering }, operation, step)) : ending(situation, run);
  }
  if (operation && !isLeaving) return { ledger, rest: { waitingFor: "a spec that is accepted and can be rendered" } };

  const job = jobOf(situation.facts, run.at);
  if (job && !hasEnded(job)) return { ledger, rest: { waitingFor: `Job ${job.metadata.name} to end` } };
  const error = operation
    ? `the ${cr.kind} can't be rendered`
    : "its steps have changed, and the revision that it began with wasn't kept";
  return ending(situation, { ...run, failure: run.failure ?? { error } });
}

function start({ facts, ledger, admission, rendering, revisionId }: Situation): Move {
  const mayStart = rendering && !admission.denial && !facts.cr.metadata.deletionTimestamp;
  const next = mayStart && outlookOf(facts, rendering).due.find(({ obstacle }) => !obstacle);
  if (!next) return { ledger, rest: {} };
  const { operation, operation: { name, digest }, cause, from, to } = next;
  const standing = standingIn(ledger, name);
  const run: OperationRun = {
    ...{ operation: name, number: ledger.count + 1, trigger: cause, revision: revisionId, digest, from, to },
    startedAt: facts.world.timeline.now,
    parameters: standing.request?.parameters ?? {},
    ...{ phase: "steps", at: { step: 0 }, results: {}, sets: [] },
  };
  const begun = { ...answered(facts, operation, rendering.scope, standing), jobs: undefined };
  return {
    ledger: { ...withStanding(ledger, name, begun), run, count: run.number },
    news: [{ reason: "OperationStarted", note: `Started run ${run.number} of "${name}", ${describeCause(next)}` }],
  };
}

/** The next step mustn't meet the pods of this one, so its Job is deleted with them and waited for. */
function stop(situation: Situation, run: OperationRun, operation: Operation | undefined): Move {
  const { ledger, facts } = situation;
  const { why, since } = run.at.stop!;
  const job = jobOf(facts, run.at);
  if (job && !hasEnded(job)) {
    if (!job.metadata.deletionTimestamp) return { ledger, task: { is: "stop job", job } };
    const isOverdue = facts.world.timeline.hasReached(since + LONGEST_WIND_DOWN_MS);
    if (!isOverdue) return { ledger, rest: { waitingFor: `Job ${job.metadata.name} to be deleted` } };
  }
  return failed(situation, run, run.phase === "ending" ? undefined : operation?.[run.phase][run.at.step], why);
}

function end(situation: Situation, run: OperationRun, operation: Operation | undefined): Move {
  const { ledger, rendering, results, facts: { world: { timeline } } } = situation;
  const ids = operation ? [...operation.holds, ...stepsOf([operation], "set").map(({ child }) => child)] : [];
  const failures = failuresIn(results);
  const isBehind = (child: Child) =>
    hasId(child, ids) && child.live && !failures.get(child.key)?.stalled &&
    (!hasItsPatches(child) || (!run.failure && lacksManifest(child)));
  const behind = run.at.stop ? undefined : rendering?.children.find(isBehind);
  if (behind && !timeline.hasReached(run.at.since! + LONGEST_WIND_DOWN_MS)) {
    return { ledger, rest: { waitingFor: `${describe(behind)} to be written` } };
  }

  const { operation: name, number, trigger, startedAt, failure, parameters, from, to, isAbandoned } = run;
  const result = isAbandoned ? "Abandoned" : failure ? "Failed" : "Succeeded";
  const past: PastRun = { operation: name, number, trigger, startedAt, endedAt: timeline.now, result, ...failure };
  const after = !failure ? ledger : withStanding(ledger, name, {
    failure: isAbandoned ? undefined : { ...failure, parameters },
    declined: jsonEqual(from, to) ? undefined : to,
  });
  const note = failure && !isAbandoned ? describeFailure(name, failure) : `Run ${number} of "${name}": ${result}`;
  return {
    ledger: { ...after, run: undefined, recent: [past, ...ledger.recent].slice(0, MOST_RECENT) },
    news: [{ reason: `Operation${result}`, note, isWarning: result === "Failed" }],
  };
}

function lacksManifest({ live, desired, options }: Child): boolean {
  return options.reconcile && !!desired && live?.metadata.annotations?.[HASH_ANNOTATION] !== desired.hash;
}
