// Roles and bindings hold no data, and one that lingers is a risk. So in doubt they go, where other children stay.
import { getPath } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { Budget } from "../template/mod.ts";
import { childReads, type LinkedChild } from "./child-graph.ts";
import { RenderError } from "./errors.ts";
import { objections, type Scope } from "./evaluate.ts";
import { type Path, readsOf } from "./expression.ts";
import type { Plan } from "./plan.ts";
import { lacksValue, scopeOf } from "./skipping.ts";
import { literalGroupKind, type Slot } from "./slots.ts";
import { type Extras, survey } from "./survey.ts";
import type { World } from "./world.ts";

const GROUP = "rbac.authorization.k8s.io";

export function grantsAccess(groupKind: string | undefined): boolean {
  return !!groupKind?.startsWith(`${GROUP}/`);
}

export function isRole(groupKind: string | undefined): boolean {
  return grantsAccess(groupKind) && groupKind!.endsWith("Role");
}

/**
 * Says of a role's or a binding's key whether the Katalog has stopped giving it to this CR. Only what decides that is
 * evaluated, so that a CR can't keep its access by making something else fail.
 */
export function withdrawnAccess(
  plan: Plan,
  cr: KubeObject,
  world: World,
  values: Extras["values"],
): (key: string) => boolean {
  const subject = { entry: plan.entry, cr, world };
  const { scope, slots } = survey(accessPlan(plan), subject, new Budget(world.meter), { values });
  const candidates = [...slots.values()].flat().filter(({ groupKind }) => !groupKind || grantsAccess(groupKind));
  const granted = candidates.filter((slot) => !isWithdrawn(slot, scope));
  const keys = new Set(granted.map(({ target }) => target?.key));
  return (key) => !keys.has(key) && !keys.has(undefined);
}

function isWithdrawn(slot: Slot, outer: Scope): boolean {
  const { plan, isWholeLoop } = slot;
  const scope = scopeOf(slot, outer);
  const isKnown = ({ reads }: { reads: readonly Path[] }) =>
    getPath(scope.data, ["hook"]) !== undefined || !reads.some(([root]) => root === "hook");
  try {
    const failed = isWholeLoop ? [] : objections(plan.guard, scope);
    if (failed.length > 0 && failed.every(isKnown)) return true;
  } catch (error) {
    if (!(error instanceof RenderError)) throw error;
  }
  // The object that said who gets the access has gone, or says so no longer. A sibling that is missing comes back.
  const reads = childReads(plan);
  const roots = new Set(reads.map(([root]) => root));
  return roots.has("cross") && !roots.has("children") && isKnown({ reads }) && lacksValue(slot, scope);
}

/** The roles and bindings, with the variables, reads and siblings that they need. */
export function accessPlan(plan: Plan): Plan {
  const mayGrant = (child: LinkedChild) => grantsAccess(literalGroupKind(child) ?? `${GROUP}/`);
  const reads = plan.children.filter(mayGrant).flatMap(childReads);
  const isRead = (root: string, key?: string) =>
    reads.some((path) => (path[0] ?? root) === root && (key === undefined || (path[1] ?? key) === key));
  // Each read may use the ones before it.
  for (const read of plan.cross.toReversed()) if (isRead("cross", read.as)) reads.push(...readsOf(read));
  if (isRead("children")) return plan;
  return {
    ...plan,
    vars: plan.vars.filter(({ name }) => isRead("vars", name)),
    cross: plan.cross.filter(({ as }) => isRead("cross", as)),
    children: plan.children.filter(mayGrant),
    order: plan.order.filter(mayGrant),
  };
}
