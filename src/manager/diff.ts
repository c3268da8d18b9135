// What a reload changes. Nothing here touches the cluster.
import type { Revision } from "../compile/revision.ts";
import type { Peer } from "../controller/peers.ts";
import { childrenLost } from "../katalog/declared-children.ts";
import { matchesQuery } from "../kube/builtin-kinds.ts";
import { resourceName } from "../kube/objects.ts";
import type { KatalogSnapshot } from "../load/katalog-reader.ts";
import { instanceFlag, type Marks } from "../metadata/marks.ts";

/** Entries' names. */
export type Difference = Record<"added" | "restarted" | "removed", string[]>;

/** Undefined if every entry means the same as before. */
export function diffEntries(running: KatalogSnapshot, next: KatalogSnapshot): Difference | undefined {
  const [before, after] = [running.fingerprints, next.fingerprints];
  const difference = {
    added: [...after.keys()].filter((name) => !before.has(name)),
    restarted: [...after.keys()].filter((name) => before.has(name) && before.get(name) !== after.get(name)),
    removed: [...before.keys()].filter((name) => !after.has(name)),
  };
  return Object.values(difference).some((names) => names.length > 0) ? difference : undefined;
}

export function isUnchanged(entryName: string, running: KatalogSnapshot, next: KatalogSnapshot): boolean {
  return running.fingerprints.get(entryName) === next.fingerprints.get(entryName);
}

/** The names of the entries that stay, but lack a child that they declare now. */
export function entriesLosingChildren(running: KatalogSnapshot, next: KatalogSnapshot): string[] {
  const before = new Map(running.katalog.entries.map(({ name, node }) => [name, node]));
  return next.katalog.entries
    .filter(({ name, node }) => before.has(name) && childrenLost(before.get(name)!, node).length > 0)
    .map(({ name }) => name);
}

/** A warning, if none of the `remaining` revisions manages the kind of a controller that a reload retires. */
export function finalizerWarning(retired: Peer, remaining: readonly Revision[], marks: Marks): string | undefined {
  const { revision, kind } = retired;
  if (!revision.manages || !kind) return undefined;
  const isStillManaged = remaining.some(({ manages, entry: { apiTypes } }) =>
    manages && matchesQuery(kind.resource, { ...apiTypes, version: undefined })
  );
  if (isStillManaged) return undefined;
  const command = `ork release ${resourceName(kind.resource)}${instanceFlag(marks)}`;
  return `No entry manages ${kind.resource.plural} any more. Nothing was deleted, but they keep our finalizer, so deleting one waits for "${command}"`;
}
