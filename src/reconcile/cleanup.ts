// What must succeed before a deleted CR's children go: its `onDelete` calls and Jobs, then its `finalize` hook.
import { formatDuration } from "../common/duration.ts";
import { usesOnDelete } from "../compile/needs.ts";
import { stepsOf } from "../compile/operations/operation.ts";
import { Stall } from "../expression/errors.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { commandOn } from "../metadata/requests.ts";
import type { Admission } from "../render/pipeline.ts";
import { assess, type Blocker, blockerOfStall, mainBlocker, soonest } from "../render/progress.ts";
import { renderCleanup, type Rendering } from "../render/render.ts";
import { isNamespaceTerminating } from "./api-errors.ts";
import { failuresIn } from "./change.ts";
import { isMisdirection } from "./decide/conflicts.ts";
import { deletionStart, isCleanupBarred } from "./decide/deletion.ts";
import type { Facts } from "./decide/facts.ts";
import { needlessForCleanup } from "./external/needless.ts";
import { throwFirstError } from "./report.ts";
import { runRounds } from "./rounds.ts";
import { callFinalize } from "./run-hook.ts";
import { type Run, withFacts } from "./run.ts";

const NAMESPACE_RECHECK_MS = 15_000;

/** Returns what it is still waiting for, if anything. */
export async function cleanUp(run: Run, admission: Admission): Promise<Blocker | undefined> {
  const { cr, denial } = admission;
  const { context: { revision, hooks }, records, reporter } = run;
  if (records.record.cleaned || (!usesOnDelete(revision) && !hooks)) return undefined;
  const isBarred = isCleanupBarred(revision, admission);
  if (!isBarred) run.caller.allow(({ isForCleanup }) => isForCleanup);
  const blocker = isBarred ? denial : usesOnDelete(revision) ? await runJobs(run, cr) : undefined;
  // For these two faults the CR would wait forever, and often it is deleted because of them.
  if (blocker && !isBarred && !isMisdirection(blocker)) return blocker;

  if (!isBarred && hooks) await callFinalize(run, cr);
  // The children that they read are about to go, so neither may run again.
  await records.save({ cleaned: true, skipped: blocker && true });
  if (blocker) {
    reporter.warn("CleanupSkipped", `Its cleanup can't run, so the children that hold data stay: ${blocker.message}`);
  }
  return undefined;
}

async function runJobs(run: Run, cr: KubeObject): Promise<Blocker | undefined> {
  const { revision: { onDelete: { timeoutMs } }, clock } = run.context;
  const { blockers, started } = await applyJobs(run, cr);
  const blocker = mainBlocker(blockers.filter(({ reason }) => reason !== "NamespaceTerminating"));
  const hasJob = blocker?.reason === "ChildNotReady" || blocker?.reason === "ChildFailed";
  if (!blocker || (!hasJob && await isInTerminatingNamespace(run))) {
    if (blockers.length > 0) {
      const what = run.context.revision.onDelete.jobs.length > 0 ? "Jobs" : "calls";
      run.reporter.warn("CleanupSkipped", `The onDelete ${what} could not run, because the namespace is being deleted`);
    }
    return undefined;
  }
  if (isMisdirection(blocker)) return blocker;

  const recheckMs = soonest(...blockers.map(({ recheckMs }) => recheckMs), hasJob ? undefined : NAMESPACE_RECHECK_MS);
  if (blocker.stalled) {
    return { reason: "CleanupFailed", message: blocker.message, stalled: true, recheckMs };
  }
  const remainingMs = Math.max(deletionStart(cr), ...started) + timeoutMs - clock.date().getTime();
  if (remainingMs > 0) {
    return { reason: "CleaningUp", message: blocker.message, recheckMs: soonest(recheckMs, remainingMs) };
  }
  const message = `${blocker.message}, and onDelete.timeout (${formatDuration(timeoutMs)}) has passed`;
  return { reason: "CleanupTimedOut", message, stalled: true, recheckMs };
}

/** `started` has the time at which each live Job was made. */
async function applyJobs(run: Run, cr: KubeObject): Promise<{ blockers: Blocker[]; started: number[] }> {
  const { records, reporter, context: { revision } } = run;
  const needless = records.isForbidden ? [] : needlessForCleanup(revision.calls, records.record);
  for (const { name } of needless.filter(({ isOnDelete }) => isOnDelete)) {
    const message = `The call "${name}" isn't made, because it reads one that is not known to have had an effect`;
    reporter.warn("CleanupSkipped", message, { once: true });
  }
  const calls = revision.calls.filter((call) => !needless.includes(call));
  const render = ({ world }: Facts) => ({
    is: "clean up" as const,
    rendering: renderCleanup(needless.length > 0 ? { ...revision, calls } : revision, cr, world),
  });
  try {
    await forgetEarlierRuns(run, (await withFacts(run, render)).rendering);
    const { goal: { rendering }, results } = await runRounds(run, render);
    throwFirstError(results);
    const blockers = assess(rendering, run.world, failuresIn(results));
    for (const { key, name } of rendering.children) {
      const blocker = blockers.get(key);
      if (blocker?.reason !== "ChildFailed") continue;
      const command = commandOn("rerun", run.writer.kind.resource, cr, name.name);
      blockers.set(key, { ...blocker, message: `${blocker.message}. To run it again, run: ${command}` });
    }
    return {
      blockers: [...blockers.values()].filter((blocker) => !!blocker),
      started: rendering.children.flatMap(({ live }) => live?.metadata.creationTimestamp ?? []).map(Date.parse),
    };
  } catch (error) {
    if (!(error instanceof Stall)) throw error;
    return { blockers: [blockerOfStall(error)], started: [] };
  }
}

/** A Job of the same name that succeeded while the CR lived must not pass for its cleanup. */
async function forgetEarlierRuns({ records, writer }: Run, { children }: Rendering): Promise<void> {
  const names = new Set(children.map(({ name }) => keyOf(name)));
  const jobs = Object.entries(records.record.jobs).filter(([name, { completionTime = "" }]) =>
    !(names.has(name) && Date.parse(completionTime) < deletionStart(writer.cr))
  );
  await records.save({ jobs: Object.fromEntries(jobs) });
}

/** With Jobs it asks by a dry run, which needs no permission to read namespaces. The server checks this first. */
export async function isInTerminatingNamespace({ context, writer, signal }: Run): Promise<boolean> {
  const { namespace } = writer.cr.metadata;
  if (namespace && context.revision.onDelete.jobs.length + stepsOf(context.revision.operations, "job").length === 0) {
    // An entry with no Jobs may not make one, even in a dry run.
    const found = await context.client.get(builtinResource("Namespace"), { name: namespace }, { signal });
    return !!found?.metadata.deletionTimestamp;
  }
  const jobs = await context.kinds.load({ group: "batch", version: "v1", kind: "Job" }, signal);
  if (!namespace || !jobs) return false;
  const probe = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "orkestra-probe", namespace } };
  return context.client.create(jobs.resource, probe, { dryRun: true, signal })
    .then(() => false, isNamespaceTerminating);
}
