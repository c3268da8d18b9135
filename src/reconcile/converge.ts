// One reconcile of a CR that isn't being deleted: admit it, run its hook, and bring its children in line.
import { Stall } from "../expression/errors.ts";
import type { Admission, HookAnswer } from "../render/pipeline.ts";
import { blockerOfStall, mainBlocker, soonest } from "../render/progress.ts";
import type { Read } from "../render/reads.ts";
import { statusReadsOf } from "../render/status-reads.ts";
import { isOfRemovals, type Result } from "./change.ts";
import { circumstancesOf } from "./circumstances.ts";
import { admit, keepAccepted } from "./cr/admit.ts";
import { protect, Superseded } from "./cr/cr-writer.ts";
import { expire } from "./cr/expire.ts";
import { forgetRequestedJobs } from "./cr/remake.ts";
import { requireTimes } from "./cr/times.ts";
import { isExpired } from "./decide/expiry.ts";
import { overdueRotations } from "./decide/rotation.ts";
import { summarise } from "./decide/summary.ts";
import { rememberForInspection } from "./inspect.ts";
import { abandonIfAsked } from "./operations/operate.ts";
import { runPasses } from "./passes.ts";
import { standingOf } from "./patches/patches.ts";
import { CutShort } from "./render-meter.ts";
import { errorIn, failed, recheckIn, type Report } from "./report.ts";
import { runRounds } from "./rounds.ts";
import { runHook } from "./run-hook.ts";
import { type Run, withFacts } from "./run.ts";

export async function converge(run: Run): Promise<Report> {
  if (!run.writer.revision.manages) {
    const { denial, reads } = await admitAndWarn(run);
    return { results: [], reads, ...denial && failed(denial) };
  }
  const admission = await open(run);
  const results: Result[] = [];
  let output: HookAnswer | undefined;
  let report: Report;
  try {
    requireTimes(run);
    if (admission.verdict === "accepted" || admission.verdict === "reverted") {
      await allowCalls(run);
      output = await runHook(run, admission.cr);
    }
    report = await bringInLine(run, admission, output, results);
  } catch (error) {
    if (error instanceof Superseded || error instanceof CutShort) throw error;
    // Access that has been withdrawn must go, whatever else has failed.
    await runRounds(run, () => ({ is: "revoke", cr: admission.cr }), results);
    // A run can still be abandoned.
    if (run.records.isRead) await abandonIfAsked(run, admission);
    report = unconverged(results, admission.reads, error instanceof Stall ? admission.denial ?? error : error);
  }
  return { ...report, hookRecheckMs: output?.requeueAfterMs };
}

/** Reads what is kept about the CR. Its record exists before its status does, so no later forgery is taken for one. */
async function open(run: Run): Promise<Admission> {
  const { writer, records, reporter } = run;
  await writer.recogniseState();
  if (records.isKept) await records.open(reporter);
  const admission = await admitAndWarn(run);
  const accepted = keepAccepted(run, admission);
  if (!records.isKept) writer.stage({ jobs: {}, cleaned: undefined });
  else {
    await records.save({ accepted });
    await forgetRequestedJobs(run);
  }
  return admission;
}

/** What a call registers, one in `onDelete` may have to take back, so the finalizer comes first. */
async function allowCalls({ writer, caller }: Run): Promise<void> {
  if (writer.revision.calls.some(({ isOnDelete }) => isOnDelete)) await protect(writer, []);
  caller.allow(({ isOnDelete }) => !isOnDelete);
}

async function admitAndWarn(run: Run): Promise<Admission> {
  const admission = await admit(run);
  for (const warning of admission.warnings) run.reporter.warn("ValidationWarning", warning, { once: true });
  return admission;
}

async function bringInLine(
  run: Run,
  admission: Admission,
  output: HookAnswer | undefined,
  results: Result[],
): Promise<Report> {
  const { writer, memory } = run;
  const { denial } = admission;
  const { goal, reads, patches, operated } = await runPasses(run, admission, results);
  if (goal.is === "revoke") return unconverged(results, reads, denial ?? goal.stall);

  const { rendering, rendering: { children, scope } } = goal;
  const { blockers, blocker, pruned, operations } = await withFacts(
    run,
    (facts) => summarise(facts, rendering, results, operated.waitingFor),
  );
  if (goal.is === "repair") return { ...unconverged(results, reads, denial), children, blockers };
  rememberForInspection(memory, results, operations);
  for (const text of overdueRotations(rendering, run.world)) {
    run.reporter.warn("RotationOverdue", text, { once: true });
  }
  const ofPatches = standingOf(patches);
  if (!denial && !run.records.ledger.run && isExpired(writer.revision, scope)) await expire(run);
  const { status: hookStatus, statusReads: hookReads } = output ?? {};
  const circumstances = statusReadsOf(writer.revision, hookReads).length > 0
    ? circumstancesOf(writer.cr, children, [...reads, ...output?.reads ?? []], results)
    : undefined;
  const findings = {
    scope,
    pruned,
    operations,
    blocker: denial ? blockerOfStall(denial) : mainBlocker([blocker, ofPatches.blocker]),
    hookStatus,
    hookReads,
    circumstances,
  };
  return {
    results,
    reads,
    children,
    calls: rendering.calls,
    patches,
    blockers,
    denial,
    findings,
    error: errorIn(results) ?? ofPatches.error,
    recheckMs: soonest(
      recheckIn(results),
      ofPatches.recheckMs,
      operated.recheckMs,
      ...blockers.values().map((blocker) => blocker?.recheckMs),
    ),
  };
}

/** A revocation that failed is worth a retry, and so comes before `cause`. */
function unconverged(results: readonly Result[], reads: readonly Read[], cause: unknown): Report {
  const error = errorIn(results.filter(({ change }) => isOfRemovals(change)));
  return { results, reads, ...failed(error ?? cause), recheckMs: recheckIn(results) };
}
