// Adopts a CR's existing objects together or not at all. Half a migration may be a Service that selects no pods.
import { flatMapLoaded } from "../../cache/not-loaded.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { groupKindOf } from "../../metadata/marks.ts";
import { childKey } from "../../render/candidates.ts";
import type { Rendered } from "../../render/pipeline.ts";
import { type Blocker, blockerOfStall } from "../../render/progress.ts";
import { type Child, describe } from "../../render/child.ts";
import type { Rendering } from "../../render/render.ts";
import type { World } from "../../render/world.ts";
import { type Block, block, type Change, failuresIn, type Result } from "../change.ts";
import {
  AbsentSiblings,
  asAdopted,
  conflictWith,
  decideAdoption,
  FOREIGN_RECHECK_MS,
  isStillOurs,
} from "./conflicts.ts";
import { type Facts, orHeld } from "./facts.ts";
import { unapplied } from "./unapplied.ts";

export interface Adoptions {
  /** Conflicts, dry runs or adoptions, which go before any other write. */
  readonly changes: readonly Change[];
  /** The children that mustn't be written yet. Writing the others may change that. */
  readonly held: readonly Block[];
}

export const NO_ADOPTIONS: Adoptions = { changes: [], held: [] };

/** `renderIn` renders the CR again, in another World. */
export function decideAdoptions(
  facts: Facts,
  rendering: Rendering,
  renderIn: (world: World) => Rendered,
  results: readonly Result[],
): Adoptions {
  const wanted = rendering.children.filter(({ options, live }) => options.adopt && !live);
  if (wanted.length === 0) return NO_ADOPTIONS;
  const failures = failuresIn(results);
  const { found, conflicts } = lookFor(facts, wanted.filter(({ key }) => !failures.has(key)));
  if (conflicts.length > 0) return { changes: conflicts, held: [] };

  const absent = new AbsentSiblings(facts, rendering);
  const unadopted = new Set([...found.keys(), ...wanted.map(({ key }) => key).filter((key) => failures.has(key))]);
  /** A child that names one of them waits too, since it would get someone else's object. */
  function hold(blockerOf: (child: Child) => Blocker): Adoptions {
    const held = rendering.children.filter((child) =>
      !child.live && !failures.has(child.key) && [child, ...absent.namedBy(child)].some(({ key }) => unadopted.has(key))
    );
    return {
      changes: [],
      held: held.map((child) => block(child.key, { ...blockerOf(child), recheckMs: FOREIGN_RECHECK_MS }, child)),
    };
  }
  const refused = wanted.find(({ key }) => failures.has(key));
  // What names an object that is in conflict is refused by `decideWrites`, with more to say.
  const isConflict = refused && failures.get(refused.key)!.reason === "Conflict";
  if (refused && (found.size > 0 || !isConflict)) return hold((child) => waiting(child, refused));
  if (found.size === 0) return NO_ADOPTIONS;

  // Their manifests depend on the selectors and names that they have now.
  const { rendering: after, stall } = renderIn({
    ...facts.world,
    child: (kind, name) => found.get(childKey(groupKindOf(kind.resource), name)) ?? facts.world.child(kind, name),
  });
  if (!after) return hold(() => blockerOfStall(stall));
  const updated = after.children.filter(({ key, options }) => found.has(key) && options.reconcile);
  // A dry run repeats the live claim templates, so it can't show that they differ.
  const misfits = updated.flatMap((child) => {
    const blocker = unapplied(child);
    return blocker ? [block(child.key, { ...blocker, recheckMs: FOREIGN_RECHECK_MS }, child)] : [];
  });
  if (misfits.length > 0) return { changes: misfits, held: [] };
  const trials = updated.flatMap((child): Change[] =>
    child.desired && !wasTried(results, child)
      ? [{ is: "try", key: child.key, child, live: child.live!, desired: child.desired, reason: "it is to be adopted" }]
      : []
  );
  if (trials.length > 0) return { changes: trials, held: [] };

  // One that waits for a value can't be tried yet. It holds up the rest, but for those that the value depends on.
  const untried = updated.filter(({ desired }) => !desired);
  const needed = neededBy(untried, after, absent);
  const due = wanted.filter(({ key }) => found.has(key) && (untried.length === 0 || needed.has(key)));
  if (due.length === 0) {
    return hold((child) => waiting(child, untried.find(({ key }) => key === child.key) ?? untried[0]!));
  }
  const changes = due.map((child) => {
    const trial = results.find(({ change }) => change.is === "try" && change.key === child.key);
    const { desired } = after.children.find(({ key }) => key === child.key) ?? {};
    return decideAdoption(
      facts,
      { ...child, desired },
      found.get(child.key)!,
      trial?.is === "done" ? trial.undeclared : undefined,
    );
  });
  return { changes, held: [] };
}

/** The objects that have these children's names and may be adopted, by key, and the conflicts with those that may not. */
function lookFor(facts: Facts, children: readonly Child[]): { found: Map<string, KubeObject>; conflicts: Change[] } {
  const found = new Map<string, KubeObject>();
  const conflicts = flatMapLoaded(children, (child) =>
    orHeld(child.key, `read ${describe(child)}`, () => {
      const existing = facts.lookups.get(child.kind.resource, child.name);
      if (!existing || isStillOurs(facts, existing, facts.history.uidOf(child.key))) return [];
      const conflict = conflictWith(facts, child, existing);
      if (!conflict) found.set(child.key, facts.mask.note(asAdopted(existing)));
      return conflict ? [block(child.key, conflict, child)] : [];
    }));
  return { found, conflicts };
}

function wasTried(results: readonly Result[], { key }: Child): boolean {
  return results.some(({ change }) => change.is === "try" && change.key === key);
}

function waiting(child: Child, { key, waitingFor, awaitsHook, ...other }: Child): Blocker {
  const what = child.key === key ? `for ${waitingFor}` : `until ${describe(other)} can be adopted or made`;
  return { reason: "Waiting", message: `${describe(child)} is waiting ${what}`, ...awaitsHook && { awaitsHook } };
}

/** The keys of the children that must be ours before the missing siblings that `untried` read can be made. */
function neededBy(untried: readonly Child[], { children }: Rendering, absent: AbsentSiblings): Set<string> {
  const byKey = new Map(children.map((child) => [child.key, child]));
  const needed = new Set(untried.flatMap(({ inputs }) => inputs).filter((key) => !byKey.get(key)?.live));
  for (const key of needed) {
    const child = byKey.get(key);
    if (!child) continue;
    for (const other of [...child.after, ...child.inputs, ...absent.namedBy(child).map(({ key }) => key)]) {
      needed.add(other);
    }
  }
  return needed;
}
