// One pass over a CR that isn't being deleted.
import { messageOf } from "../common/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { Stall } from "../plan/errors.ts";
import { chiefHoldup } from "../plan/progress.ts";
import { admit, render, type Rendering } from "../plan/render.ts";
import { applyChildren } from "./apply-children.ts";
import { protect } from "./finalizers.ts";
import { childrenOfHook } from "./hook-children.ts";
import type { HookOutput } from "./hooks.ts";
import { childrenForHook } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { prune } from "./prune.ts";
import { isOutdated } from "./refusals.ts";
import { withHomesRetained } from "./retention.ts";
import { hasReference } from "./ties.ts";
import { reportStatus } from "./write-status.ts";

/** Throws what is worth a retry, after the status has been made to say so. */
export async function converge(pass: Pass): Promise<void> {
  const { plan } = pass.context;
  const cr = admit(plan, pass.cr, pass, (warning) => pass.warn("ValidationWarning", warning, { once: true }));
  if (!plan.manages) return pass.context.onUnwrittenStatus(pass.key, undefined);
  const hook = await runHook(pass, cr);
  const extras = { values: hook.values, children: hook.resources && childrenOfHook(plan, hook.resources) };
  const applied = await applyChildren(pass, {
    render: () => withHomesRetained(render(plan, cr, pass, extras)),
    async prepare(rendering) {
      await refuseToReclaimOrphans(pass, rendering);
      await protect(pass, rendering);
    },
  });
  if (pass.memory.failures || applied.failures.size > 0) pass.memory.failures = applied.failures;
  const errors = [...applied.errors];
  let holdup = chiefHoldup(applied.holdups.values());
  try {
    await prune(pass, cr, extras, applied);
  } catch (error) {
    errors.push(error);
    holdup ??= { reason: "WriteFailed", message: `Cannot prune: ${messageOf(error)}` };
  }
  // A write that merely lost a race is repeated at once, and isn't worth a status of its own.
  const failure = errors.find((error) => !isOutdated(error));
  if (failure || errors.length === 0) {
    await reportStatus(pass, { scope: applied.rendering.scope, holdup, hookStatus: hook.status });
  }
  if (errors.length > 0) throw new Reported(failure ?? errors[0]);
}

/** A failure that the CR's status already tells of. */
export class Reported extends Error {
  constructor(cause: unknown) {
    super(messageOf(cause), { cause });
  }
}

/** The cache doesn't show yet that the CR is being deleted. Its watch will requeue it. */
class Superseded extends Error {}

/** Putting back a reference that `--cascade=orphan` has just removed would have the child deleted after all. */
async function refuseToReclaimOrphans(pass: Pass, { children }: Rendering): Promise<void> {
  if (!children.some(({ ties, live }) => ties.reference && live?.metadata.uid && !hasReference(pass.cr, live))) return;
  const fresh = await pass.context.client.get(pass.kind.resource, pass.cr.metadata, { signal: pass.signal });
  if (!fresh || fresh.metadata.uid !== pass.cr.metadata.uid || fresh.metadata.deletionTimestamp) throw new Superseded();
}

async function runHook(pass: Pass, cr: KubeObject): Promise<HookOutput> {
  const { hooks } = pass.context;
  if (!hooks) return {};
  await protect(pass, { children: [] });
  const output = pass.memory.hookOutput = await hooks.reconcile(cr, await childrenForHook(pass), pass.signal);
  if (output.requeueAfterMs !== undefined) pass.requeueWithin(output.requeueAfterMs);
  return output;
}

/** Says in the status why a pass ended early. Returns whether it is worth a retry. */
export async function reportFailure(pass: Pass, error: unknown): Promise<boolean> {
  if (error instanceof Superseded) return false;
  if (error instanceof Reported || isOutdated(error) || pass.signal.aborted) return true;
  const stalled = error instanceof Stall;
  const holdup = { reason: stalled ? error.reason : "ReconcileFailed", message: messageOf(error), stalled };
  const { plan } = pass.context;
  if (!plan.manages) {
    pass.warn(holdup.reason, holdup.message, { once: true });
    pass.context.onUnwrittenStatus(pass.key, holdup);
  } else if (stalled) await reportStatus(pass, { holdup });
  // The first failure is the one to report, and whatever caused it may well stop this write too.
  else await reportStatus(pass, { holdup }).catch(() => {});
  return !stalled;
}
