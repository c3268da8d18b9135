// Decides what one child needs, and does it.
import { withPath } from "../common/json.ts";
import { hasCode } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { isLostJob } from "../metadata/job-records.ts";
import { ADOPTED_LABEL, RETAIN_ANNOTATION } from "../metadata/marks.ts";
import type { Desired } from "../render/desired.ts";
import type { Blocker } from "../render/progress.ts";
import { type Child, describe, isRetained } from "../render/render.ts";
import { noteRepair, pauseFor, rivalOf } from "./breaker.ts";
import { conflictWith, isStillOurs } from "./conflicts.ts";
import { confirmUnchanged } from "./freshness.ts";
import type { Pass } from "./pass.ts";
import { isImmutableError, unlessRefused } from "./refusals.ts";
import { isAdopted, isStamped, stamped } from "./stamps.ts";
import { isTied, tie } from "./ties.ts";
import { acceptApplied, checkCreatable, type Difference, differenceOf, updateChild } from "./update-child.ts";

export type Need =
  | { is: "missing"; desired: Desired }
  | { is: "lost" }
  | { is: "untied"; live: KubeObject }
  | (Difference & { live: KubeObject; desired: Desired });

/** `mayChange` is false while the child waits for others. Its ties are kept right even then. */
export function needOf(pass: Pass, child: Child, mayChange: boolean): Need | undefined {
  const { live, desired, options } = child;
  if (!live) return desired && mayChange ? { is: "missing", desired } : undefined;
  if (isLostJob(live) && !pass.memory.lostJobs?.has(child.key)) return { is: "lost" };
  if (!live.metadata.uid || live.metadata.deletionTimestamp) return undefined;
  const difference = options.reconcile && desired && mayChange ? differenceOf(pass, child, live, desired) : undefined;
  if (difference) return { ...difference, live, desired: desired! };
  return isTied(pass, live, child.ownership) && isStamped(pass, child, live) ? undefined : { is: "untied", live };
}

/** Returns what stands in the way, if that won't clear by itself soon. Other failures are thrown. */
export async function writeChild(pass: Pass, child: Child, need: Need): Promise<Blocker | undefined> {
  // A `once` child's hash differs on every render, so the CR's generation stands in for it.
  const content = child.options.once ? pass.cr.metadata.generation : child.desired?.hash;
  const request = `${need.is} ${content} ${child.live?.metadata.uid} ${child.live?.metadata.generation}`;
  const action = `${need.is === "missing" ? "create" : "update"} ${describe(child)}`;
  const blocker = await unlessRefused(pass, { key: child.key, request, action }, () => {
    if (need.is === "missing") return create(pass, child, need.desired);
    if (need.is === "lost") return seekJob(pass, child);
    if (need.is === "untied") return retie(pass, child, need.live);
    return need.is === "drifted" ? repair(pass, child, need) : update(pass, child, need.live, need.desired);
  });
  if (blocker?.reason !== "ImmutableField" || child.options.recreate) return blocker;
  return { ...blocker, message: `${blocker.message}. Undo the change, or set "recreate: true"` };
}

async function create(pass: Pass, child: Child, desired: Desired): Promise<Blocker | undefined> {
  const { context: { client }, memory, signal } = pass;
  const { resource } = child.kind;
  const pause = memory.deleted?.has(child.key) && pauseFor(pass, child, () => "keeps being deleted or unlabelled");
  if (pause) return pause;
  let existing = memory.conflicts?.has(child.key) ? await client.get(resource, child.name, { signal }) : undefined;
  memory.conflicts?.delete(child.key);
  if (!existing) {
    try {
      // No live object has this version, so the apply can only create; it can't merge into a user's object.
      const manifest = withPath(await stamped(pass, child, desired.manifest), ["metadata", "resourceVersion"], "1");
      const answer = await client.apply(resource, manifest, { ...pass.writing, force: true });
      acceptApplied(pass, child, answer, desired);
      if (memory.deleted?.delete(child.key)) noteRepair(pass, child);
      pass.report("Created", `Created ${describe(child)}`);
      return undefined;
    } catch (error) {
      existing = hasCode(error, 409) ? await client.get(resource, child.name, { signal }) : undefined;
      if (!existing) throw error;
    }
  }
  return claim(pass, child, existing);
}

/** The name is taken, by an object that the cache didn't show as ours. The next round renders with it, and updates it. */
async function claim(pass: Pass, child: Child, existing: KubeObject): Promise<Blocker | undefined> {
  const conflict = conflictWith(pass, child, existing);
  if (conflict) {
    (pass.memory.conflicts ??= new Set()).add(child.key);
    return conflict;
  }
  const ours = isStillOurs(pass, child, existing);
  const live = ours ? existing : withPath(existing, ["metadata", "labels", ADOPTED_LABEL], "true");
  // It must never refer to the CR, or Kubernetes could collect it.
  const { labels, annotations } = child.ownership;
  const retained = { labels, annotations: { [RETAIN_ANNOTATION]: "true", ...annotations } };
  const ownership = isRetained(child.candidates, isAdopted(pass, live, child.candidates)) ? retained : child.ownership;
  await takeIn(pass, { ...child, ownership }, live, ours);
  return undefined;
}

/** Ties an object that the cache didn't show, and caches it. */
async function takeIn(pass: Pass, child: Child, existing: KubeObject, wasOurs: boolean): Promise<void> {
  const wasTied = isTied(pass, existing, child.ownership);
  // Kubernetes would collect a restored object that referred to the CR from before the restore.
  if (!wasTied && child.ownership.reference) await confirmUnchanged(pass);
  const live = wasTied ? existing : await tie(pass, child, existing);
  if (!wasTied) pass.report("Adopted", `${wasOurs ? "Took back" : "Adopted"} ${describe(child)}`);
  if (pass.memory.deleted?.delete(child.key) || (wasOurs && !wasTied)) noteRepair(pass, child);
  pass.context.cache.remember(child.kind.resource, live);
}

/** To the watch, a Job that loses our labels looks deleted, though it may still be running. */
async function seekJob(pass: Pass, child: Child): Promise<Blocker | undefined> {
  const pause = pauseFor(pass, child, () => "keeps being unlabelled");
  if (pause) return pause;
  const job = await pass.context.client.get(child.kind.resource, child.name, { signal: pass.signal });
  if (job && isStillOurs(pass, child, job)) await takeIn(pass, child, job, true);
  else (pass.memory.lostJobs ??= new Set()).add(child.key);
  return undefined;
}

async function retie(pass: Pass, child: Child, live: KubeObject): Promise<Blocker | undefined> {
  const wasTied = isTied(pass, live, child.ownership);
  const pause = pauseFor(pass, child, () => `keeps losing ${wasTied ? "Orkestra's labels" : "its owner"}`);
  if (pause) return pause;
  pass.context.cache.remember(child.kind.resource, await tie(pass, child, live));
  noteRepair(pass, child, { isDrift: !wasTied });
  if (!wasTied) pass.report("Updated", `Updated the owner of ${describe(child)}`);
  return undefined;
}

function update(pass: Pass, child: Child, live: KubeObject, desired: Desired): Promise<Blocker | undefined> {
  return updateOrRecreate(pass, child, live, desired, () => pass.report("Updated", `Updated ${describe(child)}`));
}

async function repair(
  pass: Pass,
  child: Child,
  { live, desired, fields }: Extract<Need, { is: "drifted" }>,
): Promise<Blocker | undefined> {
  const rival = rivalOf(live, desired.managed, fields);
  // Ties that someone removed were put back by a patch of ours, which now holds them.
  const wasRetied = rival === pass.marks.manager;
  const change = `${fields.slice(0, 3).join(", ")} changed by ${rival && !wasRetied ? `"${rival}"` : "another client"}`;
  const what = wasRetied
    ? "keeps being deleted or unlabelled, or losing its owner"
    : `keeps having ${change}. Stop that, or list the field in "ignore"`;
  const pause = pauseFor(pass, child, () => what);
  return pause ?? await updateOrRecreate(pass, child, live, desired, () => {
    noteRepair(pass, child);
    pass.report("DriftRepaired", `Repaired ${describe(child)}, which had ${change}`);
  });
}

async function updateOrRecreate(
  pass: Pass,
  child: Child,
  live: KubeObject,
  desired: Desired,
  onUpdated: () => void,
): Promise<Blocker | undefined> {
  try {
    if (await updateChild(pass, child, live, desired)) onUpdated();
    return undefined;
  } catch (error) {
    if (!child.options.recreate || !isImmutableError(error)) throw error;
    return recreate(pass, child, live, desired);
  }
}

async function recreate(pass: Pass, child: Child, live: KubeObject, desired: Desired): Promise<Blocker | undefined> {
  const { context: { client, cache }, signal } = pass;
  const { resource } = child.kind;
  // An invalid replacement mustn't cost the old child.
  await checkCreatable(pass, child, desired);
  (pass.memory.removed ??= new Set()).add(live.metadata.uid);
  const terminating = await client.delete(resource, child.name, { uid: live.metadata.uid, signal });
  pass.report("Deleted", `Deleted ${describe(child)}, to change an immutable field`);
  if (terminating) cache.remember(resource, terminating);
  else cache.forget(resource, live);
  return terminating ? undefined : create(pass, child, desired);
}
