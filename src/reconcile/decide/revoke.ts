// Takes away the access that a CR is no longer given, however the rest of its reconcile has gone.
import { flatMapLoaded } from "../../cache/not-loaded.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { grantsAccess } from "../../metadata/marks.ts";
import { idOf } from "../../metadata/state.ts";
import { type Grants, grantsApart } from "../../render/grants.ts";
import { type Change, isOfRemovals, keysOf, type Owned, PRUNING, removalFailure, type Result } from "../change.ts";
import { type Facts, orHeld, type Parent } from "./facts.ts";
import { decideNarrowing } from "./narrow.ts";
import { cachedOwned, findOwned } from "./owned.ts";
import { isOrphan } from "./ownership.ts";
import { declarationsIn, retainedAmong } from "./retention.ts";

export function mayHaveGrants({ state }: Parent): boolean {
  return state.kinds.some(grantsAccess);
}

/** What a CR that can't be rendered whole is still given. */
export function grantsOf({ revision, world, hasHooks, hook }: Facts, cr: KubeObject): Grants {
  const values = hook.is === "ran" ? hook.output.values : undefined;
  return grantsApart(revision, cr, world, hasHooks ? values ?? null : undefined);
}

/** Without `grants`, it loses all of its access. */
export function decideRevocations(
  facts: Facts,
  grants: Grants | undefined,
  results: readonly Result[],
): readonly Change[] {
  if (removalFailure(results)) return [];
  const handled = keysOf(results, ({ change }) => isOfRemovals(change));
  return orHeld(PRUNING, "prune", () => {
    const withdrawn = grants ? withdrawnFrom(facts, grants) : findOwned(facts).owned;
    const revocations = revoke(facts, withdrawn.filter(({ key }) => !handled.has(key)), "it is no longer granted");
    if (revocations.length > 0 || !grants) return revocations;
    return flatMapLoaded(grants.children.filter(({ key }) => !handled.has(key)), (child) => {
      const narrowing = decideNarrowing(facts, child);
      return narrowing === "all"
        ? revocationOf(facts, child.key, "it binds a role that it no longer should")
        : narrowing;
    });
  });
}

export function revocationOf(facts: Facts, key: string, reason: string): Change[] {
  return revoke(facts, cachedOwned(facts).filter((object) => object.key === key), reason);
}

function withdrawnFrom(facts: Facts, { children, unnamedKinds }: Grants): Owned[] {
  const { cr, hasHooks, state: { hookChildren } } = facts;
  const given = new Set(children.map(({ key }) => key));
  const mayBeGiven = ({ key, groupKind, live }: Owned) =>
    given.has(key) || unnamedKinds.has(groupKind) || unnamedKinds.has(undefined) ||
    (hasHooks && (hookChildren?.includes(idOf(cr, groupKind, live.metadata)) ?? true));
  return cachedOwned(facts).filter((object) => !mayBeGiven(object));
}

/** Leaves what is retained or adopted, since that outlives the CR. */
function revoke(facts: Facts, owned: readonly Owned[], reason: string): Change[] {
  const grants = owned.filter(({ groupKind, live }) =>
    grantsAccess(groupKind) && !live.metadata.deletionTimestamp && !isOrphan(facts, live)
  );
  const retained = retainedAmong(facts, grants, declarationsIn(new Map()));
  return grants.filter((object) => !retained.has(object))
    .map((object) => ({ is: "prune", key: object.key, object, event: "Revoked", needsFreshCr: true, reason }));
}
