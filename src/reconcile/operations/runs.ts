// A CR's runs, as `status.operations` and the routes show them.
import { formatTime } from "../../common/calendar.ts";
import type { Cause, Ledger, PastRun } from "../../metadata/ledger.ts";
import type { Parent } from "../decide/facts.ts";
import type { Due } from "./move.ts";

type About = { name: string; trigger: Cause; message?: string };
type Begun = About & { run: number; startedAt: string; step?: string };

export type Runs = {
  /** `failedStep` is set during `onFailure`. */
  current?: Begun & { attempt?: number; failedStep?: string };
  waiting?: About[];
  /** The latest first. `step` is the one that failed. */
  recent?: (Begun & { endedAt: string; result: PastRun["result"] })[];
};

/** What only a reconcile that has come as far as the operations can tell. */
export interface Waits {
  /** What the run's step waits for. */
  readonly waitingFor?: string;
  readonly due: readonly Due[];
}

export function stepOf({ revision }: Pick<Parent, "revision">, { run }: Ledger): string | undefined {
  const operation = revision.operations.find(({ name, digest }) => name === run?.operation && digest === run.digest);
  return run && run.phase !== "ending" ? operation?.[run.phase][run.at.step]?.name : undefined;
}

/** Undefined where there is nothing to tell. */
export function runsOf(parent: Pick<Parent, "revision" | "mask">, ledger: Ledger, waits?: Waits): Runs | undefined {
  const { run, recent, standings } = ledger;
  const sentence = (what: string | undefined) => what && `Waiting for ${parent.mask.text(what)}`;
  const current = run && {
    ...{ name: run.operation, run: run.number, trigger: run.trigger, startedAt: formatTime(run.startedAt) },
    step: stepOf(parent, ledger),
    attempt: run.at.failures && run.at.failures + 1,
    failedStep: run.failure?.step,
    message: sentence(waits?.waitingFor),
  };
  const waiting = Object.keys(standings).sort().flatMap((name) => {
    const trigger = standings[name]!.due;
    const message = sentence(waits?.due.find(({ operation }) => operation.name === name)?.obstacle);
    return trigger ? [{ name, trigger, message }] : [];
  });
  const past = recent.map(({ operation, number, trigger, startedAt, endedAt, result, step, error }) => ({
    ...{ name: operation, run: number, trigger, result, step, message: error },
    ...{ startedAt: formatTime(startedAt), endedAt: formatTime(endedAt) },
  }));
  if (!current && waiting.length + past.length === 0) return undefined;
  return { current, waiting: waiting.length > 0 ? waiting : undefined, recent: past.length > 0 ? past : undefined };
}
