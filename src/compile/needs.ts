// What an entry needs the runtime to keep for each of its CRs.
import { grantsAccess, groupKindOf, JOB, NAMESPACE } from "../metadata/marks.ts";
import { type ChildDeclaration, declaredKind, declaresKind } from "./child-declaration.ts";
import { everyChild } from "./operations/operation.ts";
import type { Revision } from "./revision.ts";

/** Whether every CR of the entry has a record. Others get one with a child that can't refer to them. */
export function needsRecords(revision: Revision, hasOwnHooks = false): boolean {
  const { children, onDelete, entry, isGated, hasLasting } = revision;
  return hasOwnHooks || isGated || hasLasting || !!entry.hooks || onDelete.jobs.length > 0 ||
    revision.signals.events.length + revision.operations.length + revision.patches.length > 0 ||
    revision.calls.some(({ isRecorded, isOnDelete }) => isRecorded || isOnDelete) ||
    children.some((child) =>
      declaresKind(child, JOB) || !declaredKind(child) || child.after.length > 0 ||
      (declaresKind(child, NAMESPACE) && mayBeUnready(child))
    );
}

/** Whether a Namespace can hold up what is in it while it exists. */
export function mayBeUnready({ after, readyWhen }: ChildDeclaration): boolean {
  return after.length + readyWhen.length > 0;
}

/** Whether something must run before the children of a deleted CR go. */
export function hasCleanup(revision: Revision, hasOwnHooks = false): boolean {
  const { entry, operations } = revision;
  return entry.finalizers !== false &&
    (usesOnDelete(revision) || operations.length > 0 || !!entry.hooks || hasOwnHooks);
}

export function usesOnDelete({ onDelete, calls }: Revision): boolean {
  return onDelete.jobs.length > 0 || calls.some(({ isOnDelete }) => isOnDelete);
}

/** Whether it declares a role or a binding, or a child whose kind a template decides. */
export function mayGrant({ children }: Revision): boolean {
  return children.map(declaredKind).some((kind) => !kind || grantsAccess(groupKindOf(kind)));
}

/** The kinds of children that the entry names outright. */
export function declaredKinds(revision: Revision): { group: string; version: string; kind: string }[] {
  return everyChild(revision).flatMap((child) => declaredKind(child) ?? []);
}
