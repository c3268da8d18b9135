// Takes away the access that a CR is no longer given, however the rest of its reconcile has gone.
import { flatMapLoaded } from "../../cache/not-loaded.ts";
import { asList, asObject, contains, entriesOf, getKey, type Json, jsonEqual } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { grantsAccess, HASH_ANNOTATION } from "../../metadata/marks.ts";
import { idOf } from "../../metadata/state.ts";
import { type Grants, grantsApart } from "../../render/grants.ts";
import type { Child } from "../../render/child.ts";
import { type Change, isOfRemovals, keysOf, type Owned, PRUNING, type Result } from "../change.ts";
import { type Facts, orHeld, type Parent } from "./facts.ts";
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

/** Without `grants`, it loses all of its access. A revocation that has failed holds up no other. */
export function decideRevocations(
  facts: Facts,
  grants: Grants | undefined,
  results: readonly Result[],
): readonly Change[] {
  const handled = keysOf(results, ({ change }) => isOfRemovals(change));
  if (handled.has(PRUNING)) return [];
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

/**
 * A role or a binding that can't be updated still loses what it is no longer to grant. It gains nothing, so this is safe
 * whatever else has failed. Gives "all" for a binding to another role, of which nothing can stay.
 */
function decideNarrowing({ lookups }: Facts, child: Child): Change[] | "all" {
  const { key, kind: { resource }, name, options, desired, live: cached } = child;
  if (!cached || !desired || cached.metadata.annotations?.[HASH_ANNOTATION] === desired.hash) return [];
  const live = lookups.get(resource, name);
  if (!live || live.metadata.uid !== cached.metadata.uid || live.aggregationRule) return [];
  const wanted = desired.manifest;
  if (wanted.roleRef && !contains(live.roleRef, wanted.roleRef)) return "all";

  const field = live.roleRef ? "subjects" : "rules";
  const [had, given] = [asList(live[field]), asList(wanted[field])];
  const kept = field === "subjects"
    ? had.filter((subject) => given.some((other) => isSameSubject(subject, other, name.namespace)))
    : had.flatMap((rule) => stillGiven(rule, given));
  if (jsonEqual(kept, had) || options.ignore.some(([root]) => root === field)) return [];
  return [{
    is: "narrow",
    key,
    child,
    resource,
    live,
    field,
    kept,
    reason: `it has ${field} that are no longer declared`,
  }];
}

function isSameSubject(a: Json, b: Json, home: string | undefined): boolean {
  return ["kind", "name"].every((key) => getKey(a, key) === getKey(b, key)) &&
    (getKey(a, "namespace") ?? home) === (getKey(b, "namespace") ?? home);
}

/** The parts of a rule that some rule in `given` grants too. */
export function stillGiven(rule: Json, given: readonly Json[]): Json[] {
  const parts = given.flatMap((other) => {
    const lists = entriesOf({ ...asObject(other), ...asObject(rule) })
      .map(([key]) => [key, common(key, getKey(rule, key), getKey(other, key))] as const);
    return lists.every(([, list]) => list.length > 0) ? [Object.fromEntries(lists)] : [];
  });
  if (parts.some((part) => jsonEqual(part, rule))) return [rule];
  return parts;
}

function common(key: string, a: Json | undefined, b: Json | undefined): Json[] {
  const isAll = (list: Json | undefined) => key === "resourceNames" ? list === undefined : asList(list).includes("*");
  return isAll(b) ? asList(a) : isAll(a) ? asList(b) : asList(a).filter((item) => asList(b).includes(item));
}
