// What the CR's state must say of its children, so that a later reconcile can tell what is safe to delete or make again.
import { CONFIG_MAP, JOB, SECRET } from "../../metadata/marks.ts";
import { idOf, MOST_REMEMBERED, type State } from "../../metadata/state.ts";
import type { Child } from "../../render/child.ts";
import type { Rendering } from "../../render/render.ts";
import type { Owned } from "../change.ts";
import { claimsOfSet } from "./claims.ts";
import { type Facts, isHookSilent } from "./facts.ts";
import { findOwned, idOfOwned, undeclaredAmong } from "./owned.ts";
import { hasOwnership } from "./ownership.ts";
import { isGenerated, isLeftOver, mayReplace, mustBeRestored } from "./safety.ts";

/** The children that the hook has returned, and those that may take the place of others. */
export function stateBeforeWrites(facts: Facts, rendering: Rendering): Partial<State> {
  const { cr, hook, hasHooks } = facts;
  const idsOf = (children: readonly Child[]) => children.map(({ groupKind, name }) => idOf(cr, groupKind, name));
  const isReturned = ({ candidates }: Child) => candidates.some(({ declaration }) => declaration.block === "hook");
  const hasResources = hasHooks && hook.is === "ran" && !!hook.output.resources;
  return {
    ...hasResources && { hookChildren: idsOf(rendering.children.filter(isReturned)) },
    kinds: [...new Set([...facts.state.kinds, ...rendering.children.map(({ groupKind }) => groupKind)])],
    successors: [...new Set([...facts.state.successors, ...idsOf(successorsIn(facts, rendering))])],
  };
}

function successorsIn(facts: Facts, rendering: Rendering): Child[] {
  const { children, spared } = rendering;
  const { unmarked, successors: known } = facts.state;
  const isArriving = ({ live, ownership }: Child) =>
    !live || (!!live.metadata.uid && !hasOwnership(facts, live, ownership));
  if (!children.some(isArriving) && !unmarked && known.length === 0) return [];

  const outgoing = undeclaredAmong(findOwned(facts).owned, rendering)
    .filter(({ key, live }) => !spared.has(key) && !isLeftOver(live));
  // A successor exists already if it is being taken back, the state was lost, or a replacement is being undone.
  const replaces = (next: Child, child: Owned) =>
    mayReplace(next, child) && (isArriving(next) || unmarked || known.includes(idOfOwned(facts, child)));
  return children.filter((next) => outgoing.some((child) => replaces(next, child)));
}

/** `unnamed` are the children that no declaration names. `isComplete` says that every kind could be listed. */
export function stateBeforePrune(
  facts: Facts,
  rendering: Rendering,
  unnamed: readonly Owned[],
  isComplete: boolean,
): Partial<State> {
  const { cr, state } = facts;
  const idsOf = (children: readonly Owned[]) => children.map((child) => idOfOwned(facts, child));
  const before = new Set(state.made);
  const once = [...rendering.candidates.values()].flat().flatMap(({ declaration, target }) =>
    declaration.options.once && target && target.groupKind !== JOB ? [target] : []
  );
  const declared = [...rendering.children.filter(mustBeRestored), ...once]
    .map(({ groupKind, name, live }) => ({ id: idOf(cr, groupKind, name), live }))
    .filter(({ id, live }) => live || before.has(id));
  // Until its `once` children are labelled, any Secret or ConfigMap may have been one.
  const leftBehind = unnamed.filter((child) =>
    before.has(idOfOwned(facts, child)) || (state.unmarked && [SECRET, CONFIG_MAP].includes(child.groupKind))
  );
  const mayReturn = state.restoring || isHookSilent(facts) || rendering.sparedKinds.size > 0 || !isComplete;
  return {
    ...withMade(state, [...declared.map(({ id }) => id), ...idsOf(leftBehind), ...mayReturn ? before : []]),
    unmarked: state.unmarked && !isComplete,
    claims: claimsToRemember(state, rendering.children),
    hookChildren: state.hookChildren ?? (isHookSilent(facts) ? idsOf(unnamed) : undefined),
  };
}

/** Sets `made`, and moves what leaves it to `former`. */
export function withMade(state: State, made: string[]): Partial<State> {
  const kept = new Set(made);
  const former = [...new Set([...state.former, ...state.made])].filter((id) => !kept.has(id));
  return { made, former: former.slice(-MOST_REMEMBERED) };
}

/** A StatefulSet's claims outlive it, and then nothing else leads to them. */
function claimsToRemember({ claims }: State, children: readonly Child[]): string[] {
  if (!children.some(isGenerated)) return claims;
  const names = children.filter(({ live }) => live).flatMap((set) => claimsOfSet(set, 1)).map(({ name }) => name);
  return [...claims.filter((name) => !names.includes(name)), ...names].slice(-MOST_REMEMBERED);
}
