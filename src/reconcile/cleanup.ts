// What must succeed before a deleted CR's children go: its `onDelete` Jobs, then its `finalize` hook.
import { formatDuration } from "../common/duration.ts";
import type { KubeObject } from "../kube/objects.ts";
import { Stall } from "../plan/errors.ts";
import { chiefHoldup, type Holdup } from "../plan/progress.ts";
import { renderCleanup } from "../plan/render.ts";
import { applyChildren } from "./apply-children.ts";
import { childrenForHook } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { isNamespaceTerminating } from "./refusals.ts";

const NAMESPACE_RECHECK_MS = 15_000;

/** Returns what it is still waiting for, if anything. `cr` is the copy that is rendered. */
export async function cleanUp(pass: Pass, cr: KubeObject): Promise<Holdup | undefined> {
  const { plan, hooks } = pass.context;
  const { uid } = cr.metadata;
  if (pass.state.cleaned === uid || (plan.onDelete.jobs.length === 0 && !hooks)) return undefined;
  const holdup = plan.onDelete.jobs.length > 0 ? await runJobs(pass, cr) : undefined;
  if (holdup) return holdup;
  await hooks?.finalize(cr, await childrenForHook(pass), pass.signal);
  // The children that they read are about to go, so neither may run again.
  await pass.save({ cleaned: uid });
  return undefined;
}

async function runJobs(pass: Pass, cr: KubeObject): Promise<Holdup | undefined> {
  const { plan, clock } = pass.context;
  let holdup: Holdup | undefined;
  let started: (string | undefined)[] = [];
  try {
    const applied = await applyChildren(pass, { render: () => renderCleanup(plan, cr, pass) });
    if (applied.errors.length > 0) throw applied.errors[0];
    holdup = chiefHoldup(applied.holdups.values());
    started = applied.rendering.children.map(({ live }) => live?.metadata.creationTimestamp);
  } catch (error) {
    if (!(error instanceof Stall)) throw error;
    holdup = { reason: error.reason, message: error.message, stalled: true };
  }
  if (!holdup) return undefined;

  const hasJob = holdup.reason === "ChildNotReady" || holdup.reason === "ChildFailed";
  if (holdup.reason === "NamespaceTerminating" || (!hasJob && await isInTerminatingNamespace(pass))) {
    pass.warn("CleanupSkipped", "The onDelete Jobs could not run, because the namespace is being deleted");
    return undefined;
  }
  if (!hasJob) pass.requeueWithin(NAMESPACE_RECHECK_MS);
  if (holdup.stalled) {
    const advice = hasJob ? ". Delete the Job to run it again" : "";
    return { reason: "CleanupFailed", message: `${holdup.message}${advice}`, stalled: true };
  }
  const since = Math.max(...[cr.metadata.deletionTimestamp, ...started].map((time) => time ? Date.parse(time) : 0));
  const remainingMs = since + plan.onDelete.timeoutMs - clock.date().getTime();
  if (remainingMs <= 0) {
    const message = `${holdup.message}, and onDelete.timeout (${formatDuration(plan.onDelete.timeoutMs)}) has passed`;
    return { reason: "CleanupTimedOut", message, stalled: true };
  }
  pass.requeueWithin(remainingMs);
  return { reason: "CleaningUp", message: holdup.message };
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
