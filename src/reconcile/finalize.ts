// One pass over a CR that is being deleted. It never waits: each child that goes requeues the CR.
import type { LinkedChild } from "../compile/child-graph.ts";
import type { KubeObject } from "../kube/objects.ts";
import { foreignFinalizers, hasOurFinalizer } from "../metadata/finalizers.ts";
import { JOB, NAMESPACE } from "../metadata/marks.ts";
import type { Blocker } from "../render/progress.ts";
import { cleanUp, deletionStart } from "./cleanup.ts";
import { confirmUnchanged } from "./freshness.ts";
import { judge } from "./judge.ts";
import { hasExposedChild, mayBeOrphan, missedOrphaning } from "./orphaning.ts";
import { deleteOwned, findOwned, letGo, type Owned, selectBy } from "./owned.ts";
import { couldRefer } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { recogniseState } from "./provenance.ts";
import { noteDeletion } from "./record.ts";
import { type Declarations, declarationsOf, retainedAmong } from "./retention.ts";
import { revokeWithdrawn } from "./revoke.ts";
import { fateOf, isIrreplaceable } from "./safety.ts";
import { reportStatus } from "./write-status.ts";

export async function finalize(pass: Pass): Promise<void> {
  const { revision } = pass.context;
  if (!hasOurFinalizer(pass.cr, pass.marks, revision.entry.finalizers)) return;
  await recogniseState(pass);
  if (pass.keepsRecord || await hasExposedChild(pass)) await noteDeletion(pass);
  if (pass.cr.metadata.finalizers?.includes("orphan") || pass.record.deletion === "orphan") {
    pass.memory.isOrphaning = true;
  }
  const verdict = await judge(pass);
  const cleanup = await cleanUp(pass, verdict);
  // Cleanup may need the CR's access, but one that is stuck mustn't keep what has been withdrawn.
  if (cleanup?.stalled) await revokeWithdrawn(pass, verdict.cr);
  const blocker = cleanup ?? await removeChildren(pass, verdict.cr);
  if (blocker) return reportStatus(pass, { blocker });
  await pass.save({}, { finalizers: foreignFinalizers(pass.cr, pass.marks, revision.entry.finalizers) });
  pass.context.log.info("Finished cleaning up", { object: pass.key });
}

async function removeChildren(pass: Pass, cr: KubeObject): Promise<Blocker | undefined> {
  const declarations = await declarationsOf(pass, cr);
  const { owned } = await findOwned(pass, new Set(declarations.candidates.keys()));
  const kept = await childrenToKeep(pass, owned, declarations);
  // If we stop halfway, the children that are left must still show why the rest were kept.
  const stages = Map.groupBy(kept, (child) => child.groupKind === NAMESPACE ? 0 : couldRefer(pass, child.live) ? 2 : 1);
  for (const stage of [0, 1, 2] as const) await selectBy(stages.get(stage) ?? [], (child) => letGo(pass, child));

  const remaining = new Set(owned.filter((child) => !kept.has(child)));
  // The cache may still show a CR that has gone, beside the children of the one that was restored in its place.
  const isOwn = ({ metadata }: KubeObject) => metadata.ownerReferences?.some(({ uid }) => uid === cr.metadata.uid);
  if ([...remaining].some(({ live }) => !live.metadata.deletionTimestamp && !isOwn(live))) await confirmUnchanged(pass);
  const asked = new Set<Owned>();
  for (;;) {
    const wave = unneeded([...remaining], declarations).filter((child) => !asked.has(child));
    if (wave.length === 0) break;
    const gone = await selectBy(wave, (child) => deleteOwned(pass, child, "Deleted"));
    for (const child of wave) {
      asked.add(child);
      // The CR's own namespace can't go while the CR waits for it.
      if (gone.has(child) || isNamespace(child, cr.metadata.namespace)) remaining.delete(child);
    }
  }
  const lingering = [...remaining].find((child) => asked.has(child));
  if (!lingering) return undefined;
  const finalizers = lingering.live.metadata.finalizers ?? [];
  const detail = finalizers.length > 0 ? ` (its finalizers: ${finalizers.join(", ")})` : "";
  return { reason: "Deleting", message: `Waiting for ${lingering.words} to be deleted${detail}` };
}

/** The children that none of the others comes after, directly or through a child that is absent. */
function unneeded(children: readonly Owned[], { candidates }: Declarations): readonly Owned[] {
  const plansOf = ({ key }: Owned) => candidates.get(key)?.map(({ declaration }) => declaration) ?? [];
  const awaited = new Set<LinkedChild>(children.flatMap(plansOf).flatMap((declaration) => declaration.awaited));
  for (const declaration of awaited) declaration.awaited.forEach((earlier) => awaited.add(earlier));
  const homes = new Set(children.map(({ live }) => live.metadata.namespace));
  const free = children.filter((child) =>
    !plansOf(child).some((declaration) => awaited.has(declaration)) &&
    !(child.groupKind === NAMESPACE && homes.has(child.live.metadata.name))
  );
  return free.length > 0 ? free : children;
}

async function childrenToKeep(
  pass: Pass,
  owned: readonly Owned[],
  declarations: Declarations,
): Promise<Set<Owned>> {
  const regular = owned.filter((child) => declarations.candidates.has(child.key) || !isCleanupJob(pass, child));
  const retained = retainedAmong(pass, regular, declarations);
  const others = regular.filter((child) => !retained.has(child));
  pass.memory.isOrphaning ||= await missedOrphaning(pass, others);
  const kept = new Set(regular.filter((child) => {
    const outlivesOwner = !!pass.memory.isOrphaning || retained.has(child) || mayBeOrphan(pass, child.live) ||
      (!!pass.record.skipped && isIrreplaceable(child));
    return fateOf({ ...child, cause: "owner deleted", outlivesOwner }).is === "let go";
  }));
  // Deleting a namespace would take what is kept in it along.
  const homes = new Set([...kept].map(({ live }) => live.metadata.namespace));
  for (const child of regular) {
    if (child.groupKind === NAMESPACE && homes.has(child.live.metadata.name)) kept.add(child);
  }
  return kept;
}

function isNamespace({ groupKind, live }: Owned, name: string | undefined): boolean {
  return groupKind === NAMESPACE && live.metadata.name === name;
}

function isCleanupJob({ cr }: Pass, { groupKind, live: { metadata } }: Owned): boolean {
  return groupKind === JOB && !metadata.ownerReferences?.length &&
    Date.parse(metadata.creationTimestamp ?? "") >= deletionStart(cr);
}
