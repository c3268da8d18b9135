// Decides what becomes of the children of a CR that is being deleted.
import { getKey } from "../../common/json.ts";
import type { LinkedChild } from "../../compile/child-graph.ts";
import type { Revision } from "../../compile/revision.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { JOB, NAMESPACE } from "../../metadata/marks.ts";
import type { Admission } from "../../render/pipeline.ts";
import { type Change, isGone, keysOf, type Owned, removalFailure, type Result } from "../change.ts";
import type { Facts, Parent } from "./facts.ts";
import { mayBeOrphan, missedOrphaning } from "./orphaning.ts";
import { findOwned } from "./owned.ts";
import { couldRefer } from "./ownership.ts";
import { type Declarations, declarationsOf, retainedByEither } from "./retention.ts";
import { fateOf, isIrreplaceable } from "./safety.ts";

export interface Deletion {
  readonly declarations: Declarations;
  readonly kept: readonly Owned[];
  readonly doomed: readonly Owned[];
  readonly isOrphaning: boolean;
}

/** `cr` is the copy that was admitted. `wasOrphaning` says that `--cascade=orphan` has been seen already. */
export function sortChildren(facts: Facts, cr: KubeObject, wasOrphaning: boolean): Deletion {
  const declarations = declarationsOf(facts, cr);
  const { owned } = findOwned(facts, new Set(declarations.candidates.keys()));
  const regular = owned.filter((child) => declarations.candidates.has(child.key) || !isCleanupJob(facts, child));
  const retained = retainedByEither(facts, regular, declarations);
  const isOrphaning = wasOrphaning || missedOrphaning(facts, regular.filter((child) => !retained.has(child)));
  const kept = new Set(regular.filter((child) => {
    const outlivesOwner = isOrphaning || retained.has(child) || mayBeOrphan(facts, child.live) ||
      (!!facts.record.skipped && isIrreplaceable(child));
    return fateOf({ ...child, cause: "owner deleted", outlivesOwner }).is === "let go";
  }));
  // Deleting a namespace would take what is kept in it along.
  const homes = new Set([...kept].map(({ live }) => live.metadata.namespace));
  for (const child of regular) {
    if (child.groupKind === NAMESPACE && homes.has(child.live.metadata.name)) kept.add(child);
  }
  return { declarations, kept: [...kept], doomed: owned.filter((child) => !kept.has(child)), isOrphaning };
}

/** First the kept children are let go. Then the rest are deleted in waves, each before what it came after. */
export function decideDeletion(facts: Facts, deletion: Deletion, results: readonly Result[]): Change[] {
  if (removalFailure(results)) return [];
  const handled = keysOf(results, () => true);

  // If we stop halfway, the children that are left must still show why the rest were kept.
  const rank = (child: Owned) => child.groupKind === NAMESPACE ? 0 : couldRefer(facts, child.live) ? 2 : 1;
  const ranks = Map.groupBy(deletion.kept.filter(({ key }) => !handled.has(key)), rank);
  const next = ranks.get(0) ?? ranks.get(1) ?? ranks.get(2);
  if (next) return next.map((object) => ({ is: "let go", key: object.key, object, reason: "it outlives its CR" }));

  // The cache may still show a CR that has gone, beside the children of the one that was restored in its place.
  const remaining = remainingOf(facts, deletion, results);
  const needsFreshCr = !results.some(({ change }) => change.is === "prune") &&
    remaining.some(({ live: { metadata } }) =>
      !metadata.deletionTimestamp && !metadata.ownerReferences?.some(({ uid }) => uid === facts.cr.metadata.uid)
    );
  return unneeded(remaining, deletion.declarations).filter(({ key }) => !handled.has(key)).map((object) => (
    { is: "prune", key: object.key, object, event: "Deleted", needsFreshCr, reason: "its CR is being deleted" }
  ));
}

/** The children that the CR still has to wait for. Its own namespace can't go before it does. */
export function remainingOf({ cr }: Parent, { doomed }: Deletion, results: readonly Result[]): Owned[] {
  const [gone, asked] = [keysOf(results, isGone), keysOf(results, () => true)];
  return doomed.filter((child) =>
    !gone.has(child.key) && !(asked.has(child.key) && isNamespace(child, cr.metadata.namespace))
  );
}

/** The children that none of the others comes after, directly or through a child that is absent. */
function unneeded(children: readonly Owned[], { candidates }: Declarations): readonly Owned[] {
  const declarationsFor = ({ key }: Owned) => candidates.get(key)?.map(({ declaration }) => declaration) ?? [];
  const awaited = new Set<LinkedChild>(children.flatMap(declarationsFor).flatMap((declaration) => declaration.awaited));
  for (const declaration of awaited) declaration.awaited.forEach((earlier) => awaited.add(earlier));
  const homes = new Set(children.map(({ live }) => live.metadata.namespace));
  const free = children.filter((child) =>
    !declarationsFor(child).some((declaration) => awaited.has(declaration)) &&
    !(child.groupKind === NAMESPACE && homes.has(child.live.metadata.name))
  );
  return free.length > 0 ? free : children;
}

function isNamespace({ groupKind, live }: Owned, name: string | undefined): boolean {
  return groupKind === NAMESPACE && live.metadata.name === name;
}

function isCleanupJob({ cr }: Parent, { groupKind, live: { metadata } }: Owned): boolean {
  return groupKind === JOB && !metadata.ownerReferences?.length &&
    Date.parse(metadata.creationTimestamp ?? "") >= deletionStart(cr);
}

/** When the deletion was asked for. A kind with a grace period has a `deletionTimestamp` in the future. */
export function deletionStart({ metadata }: KubeObject): number {
  return Date.parse(metadata.deletionTimestamp!) - Number(getKey(metadata, "deletionGracePeriodSeconds") ?? 0) * 1000;
}

/** A denied spec mustn't run anything. Where no rule can deny, the fault is a mutation's, and the spec may be used. */
export function isCleanupBarred({ isGated }: Revision, { verdict }: Admission): boolean {
  return isGated && (verdict === "denied" || verdict === "frozen");
}
