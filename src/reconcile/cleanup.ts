// What must succeed before a deleted CR's children go: its `onDelete` Jobs, then its `finalize` hook.
import { formatDuration } from "../common/duration.ts";
import { getKey } from "../common/json.ts";
import { Stall } from "../expression/errors.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { type Blocker, mainBlocker } from "../render/progress.ts";
import { renderCleanup, type Rendering } from "../render/render.ts";
import { applyChildren } from "./apply-children.ts";
import type { Verdict } from "./judge.ts";
import { childrenForHook } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { saveRecord } from "./record.ts";
import { isNamespaceTerminating } from "./refusals.ts";
import { isMisdirection } from "./siblings.ts";

const NAMESPACE_RECHECK_MS = 15_000;

/** Returns what it is still waiting for, if anything. */
export async function cleanUp(pass: Pass, { is, cr, denial }: Verdict): Promise<Blocker | undefined> {
  const { revision, hooks } = pass.context;
  if (pass.record.cleaned || (revision.onDelete.jobs.length === 0 && !hooks)) return undefined;
  // Where no rule can deny, the fault is a mutation's, and the spec itself may be used.
  const isBarred = revision.isGated && (is === "denied" || is === "frozen");
  const blocker = isBarred ? denial : revision.onDelete.jobs.length > 0 ? await runJobs(pass, cr) : undefined;
  // For these two faults the CR would wait forever, and often it is deleted because of them.
  if (blocker && !isBarred && !isMisdirection(blocker)) return blocker;
  if (!isBarred) await hooks?.finalize(cr, await childrenForHook(pass), pass.signal);
  // The children that they read are about to go, so neither may run again.
  await saveRecord(pass, { cleaned: true, skipped: blocker && true });
  if (blocker) {
    pass.warn("CleanupSkipped", `Its cleanup can't run, so the children that hold data stay: ${blocker.message}`);
  }
  return undefined;
}

/** When the deletion was asked for. A kind with a grace period has a `deletionTimestamp` in the future. */
export function deletionStart({ metadata }: KubeObject): number {
  return Date.parse(metadata.deletionTimestamp!) - Number(getKey(metadata, "deletionGracePeriodSeconds") ?? 0) * 1000;
}

async function runJobs(pass: Pass, cr: KubeObject): Promise<Blocker | undefined> {
  const { revision, clock } = pass.context;
  const { blockers, started } = await applyJobs(pass, cr);
  const blocker = mainBlocker(blockers.filter(({ reason }) => reason !== "NamespaceTerminating"));
  const hasJob = blocker?.reason === "ChildNotReady" || blocker?.reason === "ChildFailed";
  if (!blocker || (!hasJob && await isInTerminatingNamespace(pass))) {
    if (blockers.length > 0) {
      pass.warn("CleanupSkipped", "The onDelete Jobs could not run, because the namespace is being deleted");
    }
    return undefined;
  }
  if (isMisdirection(blocker)) return blocker;
  if (!hasJob) pass.requeueWithin(NAMESPACE_RECHECK_MS);
  if (blocker.stalled) {
    const advice = hasJob ? ". Delete the Job to run it again" : "";
    return { reason: "CleanupFailed", message: `${blocker.message}${advice}`, stalled: true };
  }
  const since = Math.max(deletionStart(cr), ...started);
  const remainingMs = since + revision.onDelete.timeoutMs - clock.date().getTime();
  if (remainingMs <= 0) {
    const message = `${blocker.message}, and onDelete.timeout (${
      formatDuration(revision.onDelete.timeoutMs)
    }) has passed`;
    return { reason: "CleanupTimedOut", message, stalled: true };
  }
  pass.requeueWithin(remainingMs);
  return { reason: "CleaningUp", message: blocker.message };
}

/** `started` has the time at which each live Job was made. */
async function applyJobs(pass: Pass, cr: KubeObject): Promise<{ blockers: Blocker[]; started: number[] }> {
  const render = () => renderCleanup(pass.context.revision, cr, pass);
  try {
    await forgetEarlierRuns(pass, await pass.withCaches(render));
    const { errors, blockers, rendering } = await applyChildren(pass, { render });
    if (errors.length > 0) throw errors[0];
    return {
      blockers: [...blockers.values()].filter((blocker) => blocker !== undefined),
      started: rendering.children.flatMap(({ live }) => live?.metadata.creationTimestamp ?? []).map(Date.parse),
    };
  } catch (error) {
    if (!(error instanceof Stall)) throw error;
    return { blockers: [{ reason: error.reason, message: error.message, stalled: true }], started: [] };
  }
}

/** A Job of the same name that succeeded while the CR lived must not pass for its cleanup. */
async function forgetEarlierRuns(pass: Pass, { children }: Rendering): Promise<void> {
  const names = new Set(children.map(({ name }) => keyOf(name)));
  const jobs = Object.entries(pass.record.jobs).filter(([name, { completionTime = "" }]) =>
    !(names.has(name) && Date.parse(completionTime) < deletionStart(pass.cr))
  );
  await saveRecord(pass, { jobs: Object.fromEntries(jobs) });
}

/** Asks by a dry run, which needs no permission to read namespaces. The server checks this before the object. */
async function isInTerminatingNamespace(pass: Pass): Promise<boolean> {
  const { namespace } = pass.cr.metadata;
  const jobs = await pass.context.kinds.load({ group: "batch", version: "v1", kind: "Job" }, pass.signal);
  if (!namespace || !jobs) return false;
  const probe = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "orkestra-probe", namespace } };
  return pass.context.client.create(jobs.resource, probe, { dryRun: true, signal: pass.signal })
    .then(() => false, isNamespaceTerminating);
}
