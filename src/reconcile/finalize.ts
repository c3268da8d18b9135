// One pass over a CR that is being deleted. It never waits: each child that goes requeues the CR.
import type { KubeObject } from "../kube/objects.ts";
import { Stall } from "../plan/errors.ts";
import { JOB, NAMESPACE, RETAIN_ANNOTATION } from "../plan/marks.ts";
import type { Holdup } from "../plan/progress.ts";
import { mutate } from "../plan/rules.ts";
import type { Slot } from "../plan/slots.ts";
import { asSeenByTemplates, survey } from "../plan/survey.ts";
import { Budget } from "../template/mod.ts";
import { cleanUp } from "./cleanup.ts";
import { foreignFinalizers, hasOurFinalizer } from "./finalizers.ts";
import { allSettled, deleteOwned, findOwned, letGo, type Owned } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { refersTo } from "./ties.ts";
import { reportStatus } from "./write-status.ts";

export async function finalize(pass: Pass): Promise<void> {
  const { plan } = pass.context;
  if (!hasOurFinalizer(pass.cr, pass.marks, plan.entry.finalizers)) return;
  if (pass.cr.metadata.finalizers?.includes("orphan")) pass.memory.isOrphaning = true;
  const seen = asSeenByTemplates(pass.cr);
  const cr = unlessStalled(() => mutate(plan.rules, seen, pass.kind.type)) ?? seen;
  const holdup = await cleanUp(pass, cr) ?? await removeChildren(pass, cr);
  if (holdup) return reportStatus(pass, { holdup });
  await pass.save({}, foreignFinalizers(pass.cr, pass.marks, plan.entry.finalizers));
  pass.context.log.info("Finished cleaning up", { object: pass.key });
}

/** A CR that can't be rendered can still be deleted. */
function unlessStalled<T>(compute: () => T): T | undefined {
  try {
    return compute();
  } catch (error) {
    if (error instanceof Stall) return undefined;
    throw error;
  }
}

async function removeChildren(pass: Pass, cr: KubeObject): Promise<Holdup | undefined> {
  const { plan } = pass.context;
  const surveyed = await pass.withCaches(() =>
    unlessStalled(() => survey(plan, { entry: plan.entry, cr, world: pass }, new Budget()))
  );
  const slots = Map.groupBy([...surveyed?.slots.values() ?? []].flat(), ({ target }) => target?.key ?? "");
  const { owned } = await findOwned(pass, new Set(slots.keys()));

  const kept = childrenToKeep(pass, owned, slots);
  // Those with a reference go last: if we stop halfway, they are what shows that the CR was orphaned.
  for (const wave of [false, true]) {
    await allSettled(kept.filter((child) => couldRefer(pass, child) === wave).map((child) => letGo(pass, child)));
  }

  let remaining = owned.filter((child) => !kept.includes(child));
  while (remaining.length > 0) {
    const free = remaining.filter((child) =>
      !remaining.some((other) => other !== child && dependsOn(other, child, slots))
    );
    const wave = free.length > 0 ? free : remaining;
    const gone = await allSettled(wave.map((child) => deleteOwned(pass, child, "Deleted")));
    // The CR's own namespace can't go while the CR waits for it.
    const lingering = wave.find(({ groupKind, live }, index) =>
      !gone[index] && !(groupKind === NAMESPACE && live.metadata.name === cr.metadata.namespace)
    );
    if (lingering) return { reason: "Deleting", message: `Waiting for ${lingering.words} to be deleted` };
    remaining = remaining.filter((child) => !wave.includes(child));
  }
  return undefined;
}

function dependsOn(child: Owned, other: Owned, slots: ReadonlyMap<string, Slot[]>): boolean {
  if (other.groupKind === NAMESPACE && other.live.metadata.name === child.live.metadata.namespace) return true;
  const declarations = slots.get(other.key)?.map(({ plan }) => plan) ?? [];
  return !!slots.get(child.key)?.some(({ plan }) => plan.awaited.some((awaited) => declarations.includes(awaited)));
}

function childrenToKeep(pass: Pass, owned: readonly Owned[], slots: ReadonlyMap<string, Slot[]>): Owned[] {
  const isRetained = ({ key, live }: Owned) =>
    !!live.metadata.annotations?.[RETAIN_ANNOTATION] || !!slots.get(key)?.some(({ plan }) => plan.options.retain);
  const lostReference = ({ live }: Owned) => !live.metadata.ownerReferences?.some((owner) => refersTo(pass.cr, owner));
  const regular = owned.filter((child) => !isCleanupJob(pass, child));
  const referable = regular.filter((child) => couldRefer(pass, child) && !isRetained(child));
  const isOrphaning = pass.memory.isOrphaning || (referable.length > 0 && referable.every(lostReference));
  const kept = regular.filter((child) =>
    isOrphaning || isRetained(child) || (referable.includes(child) && lostReference(child))
  );
  // Deleting a namespace would take what is retained in it along.
  const homes = new Set(kept.map(({ live }) => live.metadata.namespace));
  return regular.filter((child) =>
    kept.includes(child) || (child.groupKind === NAMESPACE && homes.has(child.live.metadata.name))
  );
}

function couldRefer({ cr }: Pass, { live }: Owned): boolean {
  return !cr.metadata.namespace || cr.metadata.namespace === live.metadata.namespace;
}

function isCleanupJob({ cr }: Pass, { groupKind, live: { metadata } }: Owned): boolean {
  return groupKind === JOB && !metadata.ownerReferences?.length && !metadata.annotations?.[RETAIN_ANNOTATION] &&
    (metadata.creationTimestamp ?? "") >= cr.metadata.deletionTimestamp!;
}
