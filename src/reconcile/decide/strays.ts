// Decides what becomes of the children that a CR left when it went without our cleanup.
import type { KubeObject } from "../../kube/objects.ts";
import { JOB, ONCE_LABEL, PLACE_LABEL, RETAIN_ANNOTATION } from "../../metadata/marks.ts";
import { isDetached, recordIn } from "../../metadata/record.ts";
import { anchorOf } from "../../metadata/references.ts";
import type { Change, Owned } from "../change.ts";
import type { Facts, Parent } from "./facts.ts";
import { areOrphans } from "./orphaning.ts";
import { couldRefer, isOrphan } from "./ownership.ts";
import { removalsOf } from "./prune.ts";
import { fateOf, isLeftOver } from "./safety.ts";

/** Those that Kubernetes won't collect. */
export function straysAmong(parent: Parent, owned: readonly Owned[]): Owned[] {
  return owned.filter((child) =>
    !isLeftOver(child.live) &&
    (!couldRefer(parent, child.live) || anchorOf(parent.cr.metadata.namespace, child.live) || isCleanupJob(child))
  );
}

/** `record` is the object that holds the CR's record, fresh from the server. */
export function decideSweep(facts: Facts, owned: readonly Owned[], record: KubeObject | undefined): Change[] {
  const strays = straysAmong(facts, owned);
  const isOrphaning = recordIn(record).deletion === "orphan";
  if (strays.length === 0 || (!isOrphaning && wereOrphaned(facts, owned, record))) return [];
  const fates = new Map(strays.map((child) => {
    const wasMadeOnce = !!child.live.metadata.labels?.[ONCE_LABEL];
    const outlivesOwner = isMarkedRetained(child) || isOrphaning;
    return [child, fateOf({ ...child, cause: "undeclared", outlivesOwner, wasMadeOnce })];
  }));
  return removalsOf(facts, fates, owned, "Swept");
}

function isMarkedRetained({ live }: Owned): boolean {
  return !!live.metadata.annotations?.[RETAIN_ANNOTATION];
}

/** In its CR's namespace, only an `onDelete` Job is given no reference without being retained. */
function isCleanupJob(child: Owned): boolean {
  return child.groupKind === JOB && !!child.live.metadata.labels?.[PLACE_LABEL] && !isMarkedRetained(child);
}

/** A restore that is ahead of its CR looks the same. */
function wereOrphaned(facts: Facts, owned: readonly Owned[], record: KubeObject | undefined): boolean {
  if (record && isDetached(record)) return true;
  const others = owned.filter((child) => !isMarkedRetained(child) && !isCleanupJob(child));
  return others.some(({ live }) => isOrphan(facts, live)) || areOrphans(facts, others);
}
