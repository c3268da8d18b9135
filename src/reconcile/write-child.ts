// Decides what one child needs, and does it.
import { hasCode } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Desired } from "../plan/desired.ts";
import { HASH_ANNOTATION } from "../plan/marks.ts";
import type { Holdup } from "../plan/progress.ts";
import { type Child, describe } from "../plan/render.ts";
import { noteRepair, pauseFor, rivalOf } from "./breaker.ts";
import { holderOf, isOurs } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { isImmutableError, unlessRefused } from "./refusals.ts";
import { isTied, tie } from "./ties.ts";
import { acceptApplied, type Difference, differenceOf, updateChild } from "./update-child.ts";

/** Objects that aren't ours aren't watched, so a conflict is looked at again this often. */
const CONFLICT_RECHECK_MS = 15_000;

export type Need =
  | { is: "missing"; desired: Desired }
  | { is: "untied"; live: KubeObject }
  | (Difference & { live: KubeObject; desired: Desired });

/** `mayChange` is false while the child waits for others. Its ties are kept right even then. */
export function needOf(pass: Pass, child: Child, mayChange: boolean): Need | undefined {
  const { live, desired, options } = child;
  if (!live) return desired && mayChange ? { is: "missing", desired } : undefined;
  if (!live.metadata.uid || live.metadata.deletionTimestamp) return undefined;
  const difference = options.reconcile && desired && mayChange ? differenceOf(pass, child, live, desired) : undefined;
  if (difference) return { ...difference, live, desired: desired! };
  return isTied(pass, live, child.ties) ? undefined : { is: "untied", live };
}

/** Returns what stands in the way, if that won't clear by itself soon. Other failures are thrown. */
export function writeChild(pass: Pass, child: Child, need: Need): Promise<Holdup | undefined> {
  // A `once` child's hash differs on every render, so the CR's generation stands in for it.
  const content = child.options.once ? pass.cr.metadata.generation : child.desired?.hash;
  const request = `${need.is} ${content} ${child.live?.metadata.uid} ${child.live?.metadata.generation}`;
  const action = `${need.is === "missing" ? "create" : "update"} ${describe(child)}`;
  return unlessRefused(pass, { key: child.key, request, action }, () => {
    if (need.is === "missing") return create(pass, child, need.desired);
    return need.is === "untied" ? retie(pass, child, need.live) : update(pass, child, need);
  });
}

async function create(pass: Pass, child: Child, desired: Desired): Promise<Holdup | undefined> {
  const { context: { client }, memory, signal } = pass;
  const { resource } = child.kind;
  const wasDeleted = memory.deleted?.has(child.key);
  const pause = wasDeleted ? pauseFor(pass, child, () => "keeps being deleted") : undefined;
  if (pause) return pause;
  let existing = memory.conflicts?.has(child.key) ? await client.get(resource, child.name, { signal }) : undefined;
  memory.conflicts?.delete(child.key);
  if (!existing) {
    try {
      // No live object has this version, so the apply can only create; it can't merge into a user's object.
      const manifest = { ...desired.manifest, metadata: { ...desired.manifest.metadata, resourceVersion: "1" } };
      const answer = await client.apply(resource, manifest, { fieldManager: pass.marks.manager, force: true, signal });
      acceptApplied(pass, child, answer, desired);
      if (memory.deleted?.delete(child.key)) noteRepair(pass, child);
      pass.report("Created", `Created ${describe(child)}`);
      return undefined;
    } catch (error) {
      existing = hasCode(error, 409) ? await client.get(resource, child.name, { signal }) : undefined;
      if (!existing) throw error;
    }
  }
  return claim(pass, child, existing, desired);
}

/** The name is taken, by an object that the cache didn't show as ours. */
async function claim(pass: Pass, child: Child, existing: KubeObject, desired: Desired): Promise<Holdup | undefined> {
  const ours = isOurs(existing, pass.owner, pass.marks, true);
  const holder = ours ? undefined : holderOf(existing, pass.cr, pass.marks);
  if (existing.metadata.deletionTimestamp || (!ours && (holder || !child.options.adopt))) {
    (pass.memory.conflicts ??= new Set()).add(child.key);
    if (existing.metadata.deletionTimestamp) {
      pass.requeueWithin(2_000);
      return { reason: "Waiting", message: `${describe(child)} is waiting for an object of that name to be deleted` };
    }
    pass.requeueWithin(CONFLICT_RECHECK_MS);
    const whose = holder
      ? `belongs to ${holder}`
      : `was not made by this ${pass.cr.kind}. Rename it, or set "adopt: true"`;
    return { reason: "Conflict", message: `${describe(child)} already exists and ${whose}`, stalled: true };
  }
  const wasTied = isTied(pass, existing, child.ties);
  const live = wasTied ? existing : await tie(pass, child, existing);
  const cached = pass.context.observer.remember(child.kind.resource, live);
  if (!wasTied) pass.report("Adopted", `${ours ? "Took back" : "Adopted"} ${describe(child)}`);
  const difference = child.options.reconcile && differenceOf(pass, child, cached, desired);
  return difference ? update(pass, child, { ...difference, live: cached, desired }) : undefined;
}

async function retie(pass: Pass, child: Child, live: KubeObject): Promise<Holdup | undefined> {
  const pause = pauseFor(pass, child, () => `keeps losing its owner to ${rivalOf(live, pass.marks.manager)}`);
  if (pause) return pause;
  pass.context.observer.remember(child.kind.resource, await tie(pass, child, live));
  noteRepair(pass, child);
  pass.report("Updated", `Updated the owner of ${describe(child)}`);
  return undefined;
}

async function update(pass: Pass, child: Child, need: Need & Difference): Promise<Holdup | undefined> {
  const { live, desired } = need;
  const rival = rivalOf(live, pass.marks.manager);
  const fields = need.is === "drifted" ? need.fields.slice(0, 3).join(", ") : "";
  // A client that replaces the whole object removes the hash too, and that is as much a fight as any.
  const isRepair = need.is === "drifted" || !live.metadata.annotations?.[HASH_ANNOTATION];
  const pause = isRepair && pauseFor(pass, child, () => `keeps having ${fields || "its fields"} changed by ${rival}`);
  if (pause) return pause;
  try {
    await updateChild(pass, child, live, desired);
  } catch (error) {
    if (!child.options.recreate || !isImmutableError(error)) throw error;
    return recreate(pass, child, live, desired);
  }
  if (need.is === "outdated") pass.report("Updated", `Updated ${describe(child)}`);
  else pass.report("DriftRepaired", `Repaired ${describe(child)}: ${fields} had been changed by ${rival}`);
  if (isRepair) noteRepair(pass, child);
  return undefined;
}

async function recreate(pass: Pass, child: Child, live: KubeObject, desired: Desired): Promise<Holdup | undefined> {
  const { context: { client, observer }, signal } = pass;
  const { resource } = child.kind;
  try {
    // The server validates before it sees that the name is taken, so an invalid replacement costs nothing.
    await client.create(resource, desired.manifest, { dryRun: true, signal });
  } catch (error) {
    if (
      !hasCode(error, 409) &&
      !(hasCode(error, 422) && error.causes.every(({ message }) => /already allocated/.test(message ?? "")))
    ) throw error;
  }
  (pass.memory.removed ??= new Set()).add(live.metadata.uid);
  const terminating = await client.delete(resource, child.name, { uid: live.metadata.uid, signal });
  pass.report("Deleted", `Deleted ${describe(child)}, to change an immutable field`);
  if (terminating) observer.remember(resource, terminating);
  else observer.forget(resource, live);
  return terminating ? undefined : create(pass, child, desired);
}
