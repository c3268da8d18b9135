// One attempt at a step, and the ways in which it can go on or end.
import { backoffMs } from "../../common/backoff.ts";
import { formatTime } from "../../common/calendar.ts";
import { formatDuration } from "../../common/duration.ts";
import { startsWith } from "../../common/field-path.ts";
import { asList, canonicalJson, entriesOf, getKey, type Json, type JsonObject } from "../../common/json.ts";
import { allSteps, type Operation, type Step, stepReads } from "../../compile/operations/operation.ts";
import { bind, type Scope } from "../../expression/evaluate.ts";
import { type Ledger, type OperationRun, type Position, withStanding } from "../../metadata/ledger.ts";
import type { Rendering } from "../../render/render.ts";
import type { Move, Situation } from "./move.ts";

const DEFAULT_TIMEOUT_MS = 60 * 60_000;
const RETRIES = { initialMs: 1_000, maxMs: 60_000 };
/** The record is one annotation, of at most 256 KiB. */
const MOST_KIB = 96;
const LONGEST_ERROR = 1000;

export class Attempt<S extends Step = Step> {
  readonly situation: Situation & { readonly rendering: Rendering };
  readonly operation: Operation;
  readonly step: S;

  constructor(situation: Attempt["situation"], operation: Operation, step: S) {
    this.situation = situation;
    this.operation = operation;
    this.step = step;
  }

  get run(): OperationRun {
    return this.situation.ledger.run!;
  }

  get now(): number {
    return this.situation.facts.world.timeline.now;
  }

  /** What the step's templates see. */
  get scope(): Scope {
    const { operation: name, number, trigger, startedAt, from, to, parameters, failure, results, at } = this.run;
    const operation = {
      ...{ name, run: number, trigger, startedAt: formatTime(startedAt), parameters },
      ...{ from: from ?? undefined, to: to ?? undefined, failedStep: failure?.step, error: failure?.error },
    };
    const element = at.items && { value: null, ...at.items[at.element ?? 0] };
    return bind(this.situation.rendering.scope, { operation, steps: results, ...element });
  }

  /** The same attempt, further on. */
  with(position: Partial<Position>, ledger: Ledger = this.situation.ledger): Attempt<S> {
    const run = { ...ledger.run!, at: { ...ledger.run!.at, ...position } };
    return new Attempt({ ...this.situation, ledger: { ...ledger, run } }, this.operation, this.step);
  }

  /** Whether any step reads this part of the result. The rest isn't recorded. */
  isRead(key: string): boolean {
    const path = ["steps", this.step.name, ...this.step.forEach ? [] : [key]];
    return allSteps(this.operation).flatMap(stepReads).some((read) => startsWith(read, path) || startsWith(path, read));
  }

  /** Waits, unless its time is up. A Job that has been made has no limit but its own. */
  waitsFor(what: string): Move {
    const { ledger, facts: { world } } = this.situation;
    const { since = this.now, job } = this.run.at;
    const ms = this.step.timeoutMs ?? (job?.uid ? undefined : DEFAULT_TIMEOUT_MS);
    if (ms === undefined || !world.timeline.hasReached(since + ms)) return { ledger, rest: { waitingFor: what } };
    const why = `after ${formatDuration(ms)} it was still waiting for ${what}`;
    return job ? { ledger: this.with({ stop: { why, since: this.now } }).situation.ledger } : this.fails(why);
  }

  fails(why: string): Move {
    return failed(this.situation, this.run, this.step, why);
  }

  /** For a fault that another attempt would meet too. */
  givesUp(why: string): Move {
    return failed(this.situation, this.run, { ...this.step, retries: 0 }, why);
  }

  /** Goes on to the next element or step. */
  succeeds(result: JsonObject = {}, ledger: Ledger = this.situation.ledger): Move {
    const { run, run: { at: { step, items, element = 0 } }, step: { name } } = this;
    const kept = Object.fromEntries(entriesOf(result).filter(([key]) => this.isRead(key)));
    const shown: Json = items ? [...asList(getKey(run.results, name)), kept] : kept;
    const at = items && element + 1 < items.length ? { step, items, element: element + 1 } : { step: step + 1 };
    return this.stores({ ...ledger, run: { ...run, results: { ...run.results, [name]: shown }, at } });
  }

  stores(ledger: Ledger): Move {
    return canonicalJson(ledger).length <= MOST_KIB * 1024
      ? { ledger }
      : this.givesUp(`what a run records is limited to ${MOST_KIB} KiB`);
  }
}

/** Goes on to another attempt, to `onFailure`, or to the end. */
export function failed(situation: Situation, run: OperationRun, step: Step | undefined, why: string): Move {
  const { ledger, facts: { mask, world: { timeline } } } = situation;
  const error = mask.text(why).slice(0, LONGEST_ERROR).toWellFormed();
  const { step: index, items, element, failures = 0, isSet } = run.at;
  if (step && failures < step.retries && !run.isAbandoned) {
    const notBefore = timeline.now + backoffMs(RETRIES, failures);
    const note = `Step "${step.name}" of "${run.operation}" will be tried again: ${error}`;
    return {
      ledger: { ...ledger, run: { ...run, at: { step: index, items, element, failures: failures + 1, notBefore } } },
      news: [{ reason: "StepFailed", note, isWarning: true }],
    };
  }
  if (run.phase === "steps") {
    // A patch that the server has refused would take the later ones along.
    const sets = isSet ? run.sets.slice(0, -1) : run.sets;
    const failure = { step: step?.name, error };
    return { ledger: { ...ledger, run: { ...run, phase: "onFailure", at: { step: 0 }, failure, sets } } };
  }
  const both = `${run.failure!.error}. Then the onFailure step "${step?.name}" failed too: ${error}`;
  return ending(situation, { ...run, failure: { ...run.failure, error: both } });
}

/** Takes every `set` off. A success counts from here, so that what reads it is written before the run is over. */
export function ending({ ledger, facts: { world: { timeline: { now } } } }: Situation, run: OperationRun): Move {
  const success = { value: run.to, declined: undefined, failure: undefined, lastSuccess: now };
  const settled = run.failure ? ledger : withStanding(ledger, run.operation, success);
  return {
    ledger: { ...settled, run: { ...run, phase: "ending", at: { step: 0, since: now }, results: {}, sets: [] } },
  };
}
