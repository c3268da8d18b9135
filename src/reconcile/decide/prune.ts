// Finds out why each undeclared child is so, and lets the safety rules decide its fate.
import { flatMapLoaded } from "../../cache/not-loaded.ts";
import { declaredKinds } from "../../compile/needs.ts";
import { CONFIG_MAP, CRON_JOB, groupKindOf, ONCE_LABEL, SECRET } from "../../metadata/marks.ts";
import type { Reason } from "../../metadata/reasons.ts";
import { idOf, type State } from "../../metadata/state.ts";
import { assess } from "../../render/progress.ts";
import { describe } from "../../render/child.ts";
import type { Rendering } from "../../render/render.ts";
import {
  type Change,
  failuresIn,
  isGone,
  isRemoval,
  keysOf,
  type Owned,
  PRUNING,
  type Removal,
  removalFailure,
  type Result,
} from "../change.ts";
import { askedFor, elementsToRemember } from "./asked-for.ts";
import { confirmReads } from "./confirm-reads.ts";
import { type Decision, type Facts, isHookSilent, orHeld, withState } from "./facts.ts";
import { stateBeforePrune, withMade } from "./next-state.ts";
import { findOwned, idOfOwned, undeclaredAmong } from "./owned.ts";
import { hasOnlyAnchor, isOrphan } from "./ownership.ts";
import { type Declarations, declarationsIn, retainedByEither } from "./retention.ts";
import {
  type Cause,
  type Fate,
  fateOf,
  keepsItsMounts,
  MOUNTABLE,
  mountsOf,
  type Unwanted,
  type Wanted,
} from "./safety.ts";

/** A child that couldn't be updated may still use an old one. */
const UNWRITTEN: readonly Reason[] = ["Refused", "ImmutableField", "WriteFailed", "AwaitingRestore"];

export function decidePrune(facts: Facts, rendering: Rendering, results: readonly Result[]): Decision {
  let state: Partial<State> = {};
  const changes = orHeld(PRUNING, "prune", () => {
    const revoked = keysOf(results, isGone);
    const found = findOwned(facts);
    const owned = found.owned.filter(({ key }) => !revoked.has(key));
    const undeclared = undeclaredAmong(owned, rendering);
    const declarations = declarationsIn(undeclared.length > 0 ? rendering.candidates : new Map());
    const unnamed = undeclared.filter(({ key }) => !declarations.candidates.has(key));
    state = stateBeforePrune(facts, rendering, unnamed, found.unknown.length === 0);
    const known = withState(facts, state);
    if (undeclared.length === 0) {
      state = { ...state, ...stateAfterPrune(known, rendering, results, found.unknown) };
      return [];
    }

    const hooks = new Set(isHookSilent(facts) ? known.state.hookChildren : []);
    const unreturned = new Set(unnamed.filter((child) => hooks.has(idOfOwned(facts, child))));
    const isInDoubt = isBlocked(results);
    const causeOf = (child: Owned) =>
      isInDoubt || unreturned.has(child) ? "unknown" : causeIn(rendering, declarations, child);
    const wanted = wantedIn(known, rendering, results);
    const retained = retainedByEither(facts, undeclared, declarations);
    const asked = askedFor(facts, rendering, declarations, undeclared);
    const made = new Set(known.state.made);
    const fates = new Map(undeclared.map((child) => {
      const isConfig = child.groupKind === SECRET || child.groupKind === CONFIG_MAP;
      const unwanted: Unwanted = {
        ...child,
        cause: causeOf(child),
        outlivesOwner: retained.has(child) || isOrphan(facts, child.live) || hasOnlyAnchor(facts, child.live),
        wasMadeOnce: !!child.live.metadata.labels?.[ONCE_LABEL] || (isConfig && made.has(idOfOwned(facts, child))),
        isAskedFor: asked.has(child),
      };
      return [child, fateOf(unwanted, wanted)];
    }));
    const removals = removalsOf(facts, fates, owned, "Pruned");
    confirmReads(facts, rendering, removals);
    return removals.map((change) => {
      if (unreturned.has(change.object)) return { ...change, isHooks: true };
      const isSwitchedOff = change.is === "prune" && declarations.candidates.has(change.key);
      return isSwitchedOff ? { ...change, reason: "its condition is false" } : change;
    });
  });
  return { changes, state };
}

export function hasPruned(results: readonly Result[]): boolean {
  return results.some(({ change }) => isOfPrune(change));
}

/** Revocations come before the prune, and are no part of it. */
function isOfPrune(change: Change): change is Removal {
  return isRemoval(change) && !(change.is === "prune" && change.event === "Revoked");
}

function isBlocked(results: readonly Result[]): boolean {
  return [...failuresIn(results).values()].some(({ reason }) => UNWRITTEN.includes(reason));
}

function causeIn({ spared, sparedKinds, unplaced }: Rendering, { candidates }: Declarations, child: Owned): Cause {
  if (spared.has(child.key)) return "unknown";
  if (candidates.has(child.key)) {
    return sparedKinds.has(child.groupKind) && unplaced.length > 0 ? "unknown" : "switched off";
  }
  return sparedKinds.has("*") || sparedKinds.has(child.groupKind) ? "unknown" : "undeclared";
}

function wantedIn({ cr, state, world }: Facts, rendering: Rendering, results: readonly Result[]): Wanted[] {
  const blockers = assess(rendering, world, failuresIn(results));
  const successors = new Set(state.successors);
  return rendering.children.map((child) => ({
    key: child.key,
    groupKind: child.groupKind,
    words: describe(child),
    exists: !!child.live,
    isReady: !blockers.get(child.key),
    isSuccessor: successors.has(idOf(cr, child.groupKind, child.name)),
    mounts: child.desired && successors.size > 0 ? mountsOf(child.desired.manifest) : new Set(),
  }));
}

/** Drops from the state what the prune has ended. After a failure it stays as it is. `unknown` kinds stay too. */
export function stateAfterPrune(
  facts: Facts,
  rendering: Rendering,
  results: readonly Result[],
  unknown: readonly string[],
): Partial<State> {
  if (removalFailure(results)) return {};
  const { state, revision } = facts;
  const removals = results.flatMap((result) =>
    isOfPrune(result.change) ? [{ ...result.change, isGone: isGone(result) }] : []
  );
  const staying = removals.filter(({ isGone }) => !isGone).map(({ object }) => object);
  const wantedKinds = new Set([
    ...unknown,
    ...declaredKinds(revision).map(groupKindOf),
    ...[...rendering.children, ...staying].map(({ groupKind }) => groupKind),
  ]);
  const isReplacing = isBlocked(results) || removals.some((change) => change.is === "keep" && change.until) ||
    rendering.children.some(({ live }) => !live);

  const gone = removals.filter(({ isGone }) => isGone);
  const named = declarationsIn(gone.length > 0 ? rendering.candidates : new Map()).candidates;
  const released = gone.filter(({ key }) => !named.has(key)).map(({ object }) => idOfOwned(facts, object));
  return {
    ...!isBlocked(results) && elementsToRemember(facts, rendering, staying),
    ...withMade(state, state.made.filter((id) => !released.includes(id))),
    kinds: state.kinds.filter((kind) => wantedKinds.has(kind)),
    successors: isReplacing ? state.successors : [],
  };
}

const REASONS = {
  keep: "it may still be wanted",
  "let go": "it is retained, or was orphaned",
  "left over": "it can't be made again",
  delete: "it is no longer declared",
};

/** Whatever a running Job or a workload that stays still mounts is kept, whatever its fate. */
export function removalsOf(
  facts: Facts,
  fates: ReadonlyMap<Owned, Fate>,
  owned: readonly Owned[],
  event: "Pruned" | "Swept",
): Removal[] {
  const doomed = [...fates].filter(([child, { is }]) => is === "delete" && MOUNTABLE.includes(child.groupKind));
  const users = doomed.length > 0 ? owned.filter((child) => keepsItsMounts(child, fates.get(child))) : [];
  const mounted = new Map(flatMapLoaded(users, ({ groupKind, resource, live, words }) => {
    // A CronJob's template may have changed since its Job started, so that Job may mount anything.
    const mounts = groupKind === CRON_JOB ? undefined : facts.lookups.mounts(resource, live);
    return doomed.filter(([child]) =>
      mounts?.has(child.key) ?? child.live.metadata.namespace === live.metadata.namespace
    )
      .map(([child]): [Owned, Fate] => [child, { is: "wait", until: `${words} no longer needs it` }]);
  }));

  return [...new Map([...fates, ...mounted])].map(([object, fate]): Removal => {
    const { key, live } = object;
    if (fate.is === "wait") {
      return { is: "keep", key, object, until: fate.until, reason: `it stays until ${fate.until}` };
    }
    const about = { key, object, reason: REASONS[fate.is] };
    if (fate.is !== "delete") return { ...about, is: fate.is === "left over" ? "leave over" : fate.is };
    return { ...about, is: "prune", event, needsFreshCr: event === "Pruned" && !live.metadata.deletionTimestamp };
  });
}
