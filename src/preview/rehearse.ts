// Takes one CR through the reconciler's own steps, with a client that changes nothing.
import { messageOf } from "../common/errors.ts";
import { Stall } from "../plan/errors.ts";
import { chiefHoldup } from "../plan/progress.ts";
import { admit, render, type Rendering } from "../plan/render.ts";
import { type Applied, applyChildren } from "../reconcile/apply-children.ts";
import { stepsFor, takeUp } from "../reconcile/converge.ts";
import { prune, type Pruned } from "../reconcile/prune.ts";
import { unlessStalled, withHomesRetained } from "../reconcile/retention.ts";
import { reportStatus } from "../reconcile/write-status.ts";
import type { DryPass } from "./dry-pass.ts";
import type { Sensitivity } from "./sensitivity.ts";

export interface Rehearsal {
  applied?: Applied;
  pruned?: Pruned;
  /** The children before anything was written, without their sensitive values. */
  publicRendering?: Rendering;
  stall?: Stall;
  failure?: string;
}

/** It follows `converge`, which tells only of a CR's chief holdup where a preview needs each child's. */
export async function rehearse(
  pass: DryPass,
  sensitivity: Sensitivity,
): Promise<Rehearsal> {
  const { plan } = pass.context;
  const result: Rehearsal = {};
  try {
    await takeUp(pass);
    const cr = admit(
      plan,
      pass.cr,
      pass,
      (warning) => pass.warn("ValidationWarning", warning),
    );
    if (plan.children.some((child) => sensitivity.isTainted(child))) {
      result.publicRendering = await pass.withCaches(() =>
        unlessStalled(() => withHomesRetained(render(sensitivity.publicPlan, cr, pass)))
      );
    }
    const applied = result.applied = await applyChildren(pass, stepsFor(pass, cr, undefined));
    // Any other child may be one that the hook returns, and any part of the status too.
    if (plan.entry.hooks) return result;
    const pruned = result.pruned = await prune(pass, applied);
    await reportStatus(pass, { scope: applied.rendering.scope, holdup: chiefHoldup(applied.holdups.values()), pruned });
  } catch (error) {
    if (error instanceof Stall) result.stall = error;
    else result.failure = messageOf(error);
  } finally {
    pass.context.observer.endPass(pass.key);
  }
  return result;
}
