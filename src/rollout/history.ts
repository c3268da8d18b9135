// The list of a kind's revisions: what joins it, and what is cleaned up.
import { type RolloutState, type StoredRevision, targetOf } from "../metadata/rollout.ts";
import { withOutcome } from "./commands.ts";

const MOST_PAST = 10;

type Identity = Pick<RolloutState, "katalog" | "instance" | "resource" | "namespaces">;
export type Arrival = Omit<StoredRevision, "number" | "outcome">;

/** Nothing is known of what served the CRs before, so they are all on the first revision. */
export function firstState(identity: Identity, revision: Arrival): RolloutState {
  const { id } = revision;
  return {
    ...identity,
    revisions: [{ ...revision, number: 1, outcome: "complete" }],
    newest: id,
    stable: id,
    default: id,
    settings: "",
    placements: new Map(),
    moved: new Set(),
    watched: new Set(),
    excused: new Set(),
    hurt: new Set(),
  };
}

/** Makes `revision` the Katalog's. One that comes back keeps its number, which pins may name. */
export function withNewest(state: RolloutState, revision: Arrival): RolloutState {
  const { id, contents } = revision;
  const number = Math.max(...state.revisions.map(({ number }) => number)) + 1;
  const revisions = state.revisions.some((one) => one.id === id)
    ? state.revisions.map((one) => one.id === id ? { ...one, contents } : one)
    : [...state.revisions, { ...revision, number }];
  if (state.newest === id) return { ...state, revisions };
  const replaced = revisions.find((one) => one.id === state.newest)!;
  const next = withOutcome({ ...state, revisions }, replaced.id, replaced.outcome ?? "superseded");
  return { ...next, newest: id, undo: undefined, approved: undefined, progress: undefined };
}

/** The ids of the revisions that serve a CR, or are about to. */
export function revisionsInUse(state: RolloutState): Set<string> {
  return new Set([state.default, state.stable, targetOf(state), ...state.placements.values()]);
}

/** Drops the contents that nothing needs, and all but the latest of the revisions that have none. */
export function tidied(state: RolloutState): RolloutState {
  const kept = revisionsInUse(state).union(new Set([state.newest, state.previous, state.attempt?.target]));
  const forgotten = state.revisions.filter(({ id }) => !kept.has(id)).slice(0, -MOST_PAST);
  const revisions = state.revisions.filter((one) => !forgotten.includes(one))
    .map((one) => kept.has(one.id) ? one : { ...one, contents: undefined });
  return { ...state, revisions };
}
