// What `ork rollout` does to the state. Each drops `progress`, which the leader works out again.
import { UserError } from "../common/errors.ts";
import { type Failure, revisionIn, type RolloutState, type StoredRevision } from "../metadata/rollout.ts";

/** It lasts through later revisions, so it can be given before a change. */
export function pause(state: RolloutState): RolloutState {
  return state.paused ? state : { ...state, paused: true, progress: undefined };
}

/** Ends a pause. Without one, it goes on past the CRs that halted the rollout, or tries an undone revision again. */
export function resume(state: RolloutState): RolloutState {
  const { attempt, watched, hurt } = state;
  const next = { ...state, progress: undefined };
  if (state.paused) return { ...next, paused: undefined };
  if (attempt?.halt) {
    return { ...next, attempt: { ...attempt, halt: undefined }, watched: watched.difference(hurt), hurt: new Set() };
  }
  if (state.undo) return { ...next, undo: undefined, approved: undefined };
  throw new UserError(
    state.progress?.pausedBy === "katalog"
      ? 'The Katalog pauses the rollout: take "paused" out of the entry\'s "rollout"'
      : "The rollout is not paused, halted or undone",
  );
}

/** Only the kinds that were listed are approved, so one that turns up later is asked about again. */
export function approve(state: RolloutState): RolloutState {
  const kinds = Object.keys(state.progress?.deletions?.kinds ?? {});
  if (kinds.length === 0) throw new UserError("The rollout is not waiting for approval");
  return { ...state, approved: [...state.approved ?? [], ...kinds], progress: undefined };
}

/** It lasts until the Katalog has another revision. `failure` is the cause, where no command was given. */
export function undo(state: RolloutState, failure?: Failure): RolloutState {
  const { newest, stable, previous, attempt } = state;
  const number = (id: string) => revisionIn(state, id).number;
  if (state.undo) {
    throw new UserError(`Revision ${number(newest)} is undone already, in favour of ${number(state.undo.to)}`);
  }
  const isAbort = stable !== newest;
  const to = isAbort ? stable : previous;
  if (!to) throw new UserError("There is no earlier revision to go back to");
  return {
    ...withOutcome(state, newest, "undone"),
    undo: { to, isAbort: isAbort || undefined, failure },
    attempt: attempt && { ...attempt, halt: undefined },
    paused: undefined,
    approved: undefined,
    progress: undefined,
  };
}

export function withOutcome(state: RolloutState, id: string, outcome: StoredRevision["outcome"]): RolloutState {
  return { ...state, revisions: state.revisions.map((one) => one.id === id ? { ...one, outcome } : one) };
}
