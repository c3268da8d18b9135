// How a rollout stands for someone who waits for it, and whether there is more to wait for.
import { revisionIn, type RolloutState } from "../../metadata/rollout.ts";
import { reportOf, type RolloutReport } from "../../rollout/report.ts";
import type { Expected } from "./expected.ts";
import type { StoredRollout } from "./find.ts";

type Identity = { crd: string; katalog?: string; instance?: string; runtimeNamespace?: string };

export type Status =
  & Identity
  & (
    | RolloutReport & { pausedByCommand: boolean; seen: boolean }
    | { phase: "notLoaded"; id: string; message: string }
  );

export function hasLoaded({ newest, settings }: RolloutState, expected: Expected): boolean {
  return newest === expected.id && settings === expected.settings;
}

export function statusOf(crd: string, found: StoredRollout | undefined, expected: Expected | undefined): Status {
  if (!found) return { crd, phase: "notLoaded", id: expected!.id, message: notLoaded(undefined, expected!) };
  const { state, object } = found;
  const identity = {
    crd,
    katalog: state.katalog,
    instance: state.instance,
    runtimeNamespace: object.metadata.namespace,
  };
  if (expected && !hasLoaded(state, expected)) {
    return { ...identity, phase: "notLoaded", id: expected.id, message: notLoaded(state, expected) };
  }
  return { ...identity, ...reportOf(state), pausedByCommand: !!state.paused, seen: !!state.progress };
}

export function notLoaded(state: RolloutState | undefined, { id }: Expected): string {
  if (!state) return `No runtime has stored this Katalog's revision (${id}) yet`;
  if (state.newest === id) return 'The runtime has not yet loaded this Katalog\'s "rollout" settings';
  const { number } = revisionIn(state, state.newest);
  return `The runtime has not yet loaded this Katalog's revision (${id}). Its latest is ${number} (${state.newest})`;
}

/** Why the rollout won't end well. Whoever gave a file waits for that revision, so any undo is a failure to them. */
export function failureOf(status: Status, expected: Expected | undefined): string | undefined {
  if (status.phase === "notLoaded") return undefined;
  const { phase, revision, target, undoneBy } = status;
  if (phase === "halted") return `The rollout of revision ${target} is halted`;
  return undoneBy === "failure" || (undoneBy && expected) ? `Revision ${revision} is undone` : undefined;
}
