import type { Clock } from "../../common/clock.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { CrRecord } from "../../metadata/record.ts";
import type { HookAnswer } from "../../render/pipeline.ts";
import type { Blocker } from "../../render/progress.ts";
import type { Waits } from "../operations/runs.ts";
import { Answers } from "./answers.ts";
import { ChildHistory } from "./child-history.ts";
import { FailureMessages } from "./failure-messages.ts";
import { Fights } from "./fights.ts";
import { JobHistory } from "./job-history.ts";
import { PatchHistory } from "./patch-history.ts";
import { Refusals } from "./refusals.ts";
import { StatusSteps } from "./status-steps.ts";

/**
 * What is remembered about one CR between reconciles, mostly to avoid asking the API server the same thing again.
 * Losing it never harms a child. Each part belongs to one mechanism, and makes its maps only when it needs them.
 */
export interface Memory {
  readonly answers: Answers;
  readonly children: ChildHistory;
  readonly jobs: JobHistory;
  readonly fights: Fights;
  readonly patches: PatchHistory;
  readonly refusals: Refusals;
  readonly messages: FailureMessages;
  readonly steps: StatusSteps;
  readonly stored: LastStored;
  readonly lookups: PastLookups;
  readonly shown: LastShown;
}

export function newMemory(clock: Clock): Memory {
  return {
    answers: new Answers(),
    children: new ChildHistory(),
    jobs: new JobHistory(),
    fights: new Fights(clock),
    patches: new PatchHistory(clock),
    refusals: new Refusals(clock),
    messages: new FailureMessages(clock),
    steps: new StatusSteps(clock),
    stored: {},
    lookups: {},
    shown: {},
  };
}

/** What happened to the CR and its children still holds. What the last revision ran into must not count against the next. */
export function forAnotherRevision({ answers, children, jobs, stored }: Memory, clock: Clock): Memory {
  return { ...newMemory(clock), answers: answers.successes(), children, jobs, stored };
}

/** What the CR and its record last held, in case `kubectl replace` drops the one or someone deletes the other. */
export interface LastStored {
  state?: string;
  record?: CrRecord;
  /** The CR as its rules last accepted it. */
  accepted?: KubeObject;
  /** The server has shown that the cache has all that an earlier leader recorded. */
  isRecordCurrent?: boolean;
  /** The runtime isn't permitted to read records. */
  isRecordForbidden?: boolean;
  /** The CR is being deleted with `--cascade=orphan`, which shows only for a moment. */
  isOrphaning?: boolean;
  /** The keys of the unanswered requests for a reconcile that have had their try. */
  heeded?: readonly string[];
}

/** Answers that are worth keeping from one reconcile to the next. */
export interface PastLookups {
  /** What each Job or workload mounts, by uid and generation. */
  mounts?: ReadonlyMap<string, ReadonlySet<string>>;
  /** Kinds in the CR's state that we may not list. */
  forbiddenKinds?: Set<string>;
}

/** What the last reconcile found, for those who don't run the hook or try the writes themselves. */
export interface LastShown {
  hookOutput?: HookAnswer;
  /** By key: the children that couldn't be written, and what each replaced child waits for. */
  failures?: ReadonlyMap<string, Blocker>;
  waits?: ReadonlyMap<string, string>;
  operations?: Waits;
}
