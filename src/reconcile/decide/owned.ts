// Finds everything that a CR owns, declared or not.
import { keyOf } from "../../kube/objects.ts";
import { groupKindOf } from "../../metadata/marks.ts";
import { idOf } from "../../metadata/state.ts";
import { childKey } from "../../render/candidates.ts";
import type { Rendering } from "../../render/render.ts";
import type { Owned } from "../change.ts";
import type { Facts, Labelled, Parent } from "./facts.ts";
import { isInPlace, isOurs } from "./ownership.ts";

/** The keys of children that count wherever they lie and whatever marks they have lost. */
type DeclaredKeys = Pick<ReadonlySet<string>, "has">;

/** `unknown` has the kinds that couldn't be listed, and so must stay on record. */
export function findOwned(facts: Facts, declared: DeclaredKeys = new Set()): { owned: Owned[]; unknown: string[] } {
  const { found, unknown } = facts.lookups.labelled();
  return { owned: oursAmong(facts, found, declared), unknown };
}

/** Only what the watches show, so it costs no request. */
export function cachedOwned(facts: Facts): Owned[] {
  return oursAmong(facts, facts.lookups.cached(), new Set());
}

function oursAmong(parent: Parent, found: readonly Labelled[], declared: DeclaredKeys): Owned[] {
  // By key, because two versions of one kind show the same objects.
  const owned = new Map<string, Owned>();
  for (const { resource, objects, isWatched } of found) {
    const groupKind = groupKindOf(resource);
    for (const live of objects) {
      const key = childKey(groupKind, live.metadata);
      const isDeclared = declared.has(key);
      if (!isOurs(live, parent.owner, parent.marks, isDeclared) || !(isDeclared || isInPlace(parent, live))) continue;
      const words = `${resource.kind} ${keyOf(live.metadata)}`;
      owned.set(key, { resource, groupKind, key, live: parent.mask.note(live), isWatched, words });
    }
  }
  return [...owned.values()];
}

export function undeclaredAmong(owned: readonly Owned[], { children, stepJobs }: Rendering): Owned[] {
  const declared = new Set(children.map(({ key }) => key));
  return owned.filter(({ key }) => !declared.has(key) && !stepJobs.has(key));
}

/** Its id in the CR's state. */
export function idOfOwned({ cr }: Parent, { groupKind, live }: Owned): string {
  return idOf(cr, groupKind, live.metadata);
}
