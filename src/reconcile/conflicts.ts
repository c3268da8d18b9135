// Judges an object that has a child's name, and that the cache didn't show as ours.
import type { KubeObject } from "../kube/objects.ts";
import { NAMESPACE, OFFERED_KEY } from "../metadata/marks.ts";
import type { Target } from "../render/candidates.ts";
import { isChosen, isOffered } from "../render/offered-objects.ts";
import type { Blocker } from "../render/progress.ts";
import { type Child, describe } from "../render/render.ts";
import { holderOf, isCopy, isOurs } from "./ownership.ts";
import type { Pass } from "./pass.ts";

/** Objects that aren't ours aren't watched, so a conflict is looked at again this often. */
const CONFLICT_RECHECK_MS = 15_000;
const DELETION_RECHECK_MS = 2_000;

export type Declared = Target & Pick<Child, "candidates">;

/** `kubectl replace` can remove every mark from a child, but not its uid. */
export function isStillOurs(pass: Pass, { key }: Target, object: KubeObject): boolean {
  const { cr, owner, marks, memory } = pass;
  return isOurs(object, owner, marks, true) || isCopy(pass, object) ||
    (memory.uids?.get(key) === object.metadata.uid && !holderOf(object, cr, owner, marks));
}

/** Why `existing` can't be the child, if it can't. */
export function conflictWith(pass: Pass, child: Declared, existing: KubeObject): Blocker | undefined {
  if (existing.metadata.deletionTimestamp) {
    pass.requeueWithin(DELETION_RECHECK_MS);
    return { reason: "Waiting", message: `${describe(child)} is waiting for an object of that name to be deleted` };
  }
  const objection = isStillOurs(pass, child, existing) ? undefined : objectionToAdopting(pass, child, existing);
  if (!objection) return undefined;
  pass.requeueWithin(CONFLICT_RECHECK_MS);
  return { reason: "Conflict", message: `${describe(child)} already exists and ${objection}`, stalled: true };
}

function objectionToAdopting(
  pass: Pass,
  { groupKind, candidates }: Declared,
  existing: KubeObject,
): string | undefined {
  const { cr, owner, marks, context: { revision: { entry } } } = pass;
  const holder = holderOf(existing, cr, owner, marks);
  if (holder) return `belongs to ${holder}`;
  if (!candidates.some(({ declaration }) => declaration.options.adopt)) {
    return `was not made by this ${cr.kind}. Rename it, or set "adopt: true"`;
  }
  // The namespace rules have judged a Namespace already.
  const isNear = groupKind === NAMESPACE ||
    (!!cr.metadata.namespace && existing.metadata.namespace === cr.metadata.namespace);
  const isPicked = candidates.some(({ declaration }) =>
    !declaration.name || declaration.block === "hook" || isChosen(declaration.name)
  );
  if (isNear || !isPicked || isOffered(existing, { entry, cr })) return undefined;
  return `is not offered to this ${cr.kind}. To have it adopted, label it ${OFFERED_KEY}=true`;
}
