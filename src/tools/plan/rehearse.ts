// Takes one CR through the reconciler's own steps, with a client that changes nothing.
import { messageOf } from "../../common/errors.ts";
import { Stall } from "../../expression/errors.ts";
import { type Applied, applyChildren } from "../../reconcile/apply-children.ts";
import { repairSteps, stepsFor, takeUp } from "../../reconcile/converge.ts";
import { prune, type Pruned } from "../../reconcile/prune.ts";
import { revokeWithdrawn } from "../../reconcile/revoke.ts";
import { reportStatus } from "../../reconcile/write-status.ts";
import { mainBlocker } from "../../render/progress.ts";
import type { DryPass } from "./dry-pass.ts";

export interface Rehearsal {
  applied?: Applied;
  pruned?: Pruned;
  stall?: Stall;
  failure?: string;
}

/** It follows `converge`, which tells only of a CR's chief holdup where a preview needs each child's. */
export async function rehearse(pass: DryPass): Promise<Rehearsal> {
  const { revision } = pass.context;
  const result: Rehearsal = {};
  try {
    const { is, cr, denial } = await takeUp(pass);
    result.stall = denial;
    try {
      if (is !== "denied") {
        result.applied = await applyChildren(
          pass,
          is === "frozen" ? repairSteps(pass, cr) : stepsFor(pass, cr, undefined),
        );
      }
    } finally {
      await revokeWithdrawn(pass, cr, result.applied?.rendering);
    }
    const { applied } = result;
    // Any other child may be one that the hook returns, and any part of the status too.
    if (!applied || is === "frozen" || revision.entry.hooks) return result;
    const pruned = result.pruned = await prune(pass, applied);
    const blocker = mainBlocker(applied.blockers.values());
    if (!denial) await reportStatus(pass, { scope: applied.rendering.scope, blocker, pruned });
  } catch (error) {
    if (error instanceof Stall) result.stall ??= error;
    else result.failure = messageOf(error);
  } finally {
    pass.context.cache.endPass(pass.key);
  }
  return result;
}
