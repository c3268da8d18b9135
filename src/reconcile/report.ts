// What came of one reconcile, and how the CR's owner is told of it.
import { messageOf } from "../common/errors.ts";
import { RenderError, Stall } from "../expression/errors.ts";
import type { CallOutcome } from "../render/calls.ts";
import { type Blocker, blockerOfStall, soonest } from "../render/progress.ts";
import type { Read } from "../render/reads.ts";
import { type Child, describe } from "../render/child.ts";
import { isOutdated } from "./api-errors.ts";
import type { Result } from "./change.ts";
import type { Unreadiness } from "./context.ts";
import { Superseded } from "./cr/cr-writer.ts";
import { endRequests } from "./cr/remake.ts";
import { type Findings, writeStatus } from "./cr/write-status.ts";
import type { PatchResult } from "./patches/patches.ts";
import { CutShort } from "./render-meter.ts";
import type { Run } from "./run.ts";

export interface Report {
  /** Every change that was decided, with the server's answer. */
  readonly results: readonly Result[];
  /** What the renders read. */
  readonly reads: readonly Read[];
  /** What the status is to say. Absent where it is to stay as it is. */
  readonly findings?: Findings;
  /** Where the CR could be rendered: its children, and what keeps each from being ready. */
  readonly children?: readonly Child[];
  readonly calls?: readonly CallOutcome[];
  readonly patches?: readonly PatchResult[];
  readonly blockers?: ReadonlyMap<string, Blocker | undefined>;
  /** Why the last accepted spec was used in place of the CR's own. */
  readonly denial?: Stall;
  /** A fault in the CR or the Katalog, which no retry would help. */
  readonly stall?: Stall;
  /** A failure that is worth a retry. */
  readonly error?: unknown;
  /** When to look again, where no watch will say. The hook's own wish is apart. */
  readonly recheckMs?: number;
  readonly hookRecheckMs?: number;
}

export const NOTHING: Report = { results: [], reads: [] };

const UNWATCHED_RECHECK_MS = 2_000;

/** For a reconcile that ended early. */
export function failed(cause: unknown): Pick<Report, "findings" | "stall" | "error"> {
  const message = messageOf(cause);
  return cause instanceof Stall
    ? { stall: cause, findings: { blocker: blockerOfStall(cause) } }
    : { error: cause, findings: { blocker: { reason: "ReconcileFailed", message } } };
}

/** A write that merely lost a race is repeated at once, so any other failure is the one to tell of. */
export function errorIn(results: readonly Result[]): unknown {
  const errors = results.flatMap((result) => result.is === "blocked" && result.error ? [result.error] : []);
  return errors.find((error) => !isOutdated(error)) ?? errors[0];
}

export function throwFirstError(results: readonly Result[]): void {
  const error = errorIn(results);
  if (error) throw error;
}

export function recheckIn(results: readonly Result[]): number | undefined {
  return soonest(...results.map((result) => {
    if (result.is === "blocked") return result.blocker.recheckMs;
    const { change } = result;
    const isAwaited = change.is === "prune" || (change.is === "keep" && change.until);
    return isAwaited && !change.object.isWatched ? UNWATCHED_RECHECK_MS : undefined;
  }));
}

/** Writes the status. The report that it returns has any failure to do so. */
export async function publish(run: Run, report: Report): Promise<Report> {
  const { writer, reporter, signal } = run;
  const { findings, stall, error, children } = report;
  if (isSilent(error) || signal.aborted) return report;
  if (!writer.revision.manages) {
    if (findings?.blocker) reporter.warn(findings.blocker.reason, findings.blocker.message, { once: true });
    reporter.showUnwritten(findings?.blocker);
    return report;
  }
  if (!findings) return report;
  try {
    // The claim comes before the status, but another's policy may refuse any change to an object that is at fault.
    if (stall) await writer.save().catch((error) => isOutdated(error) ? Promise.reject(error) : undefined);
    const recheckMs = soonest(report.recheckMs, await writeStatus(run, findings));
    if (findings.scope && children && !error) await endRequests(writer, children);
    return { ...report, recheckMs };
  } catch (thrown) {
    if (stall) return { ...report, error: thrown };
    // The first failure is the one to report, and whatever caused it may well have stopped this write too.
    if (error && !findings.scope) return report;
    return await publish(run, { ...report, ...failed(thrown) });
  }
}

/** For a report that has been published. */
export function unreadinessOf({ reporter, writer: { mask } }: Run, report: Report): Unreadiness | undefined {
  const { findings, error, stall, children = [], blockers } = report;
  const blocker = reporter.blocker ?? findings?.blocker ?? (error ? failed(error).findings?.blocker : undefined);
  if (!blocker) return undefined;
  const child = children.find(({ key }) =>
    blockers?.get(key) && findings?.blocker?.message.endsWith(blockers.get(key)!.message)
  );
  const where = child ? describe(child) : stall instanceof RenderError ? stall.place.field : undefined;
  const { reason, message, stalled } = reporter.masked(blocker);
  return { reason, message, child: where && mask.text(where), isStalled: !!stalled };
}

/** Whether an error is no fault of the CR's, and is dealt with by another reconcile. */
export function isSilent(error: unknown): boolean {
  return error instanceof Superseded || error instanceof CutShort || isOutdated(error);
}
