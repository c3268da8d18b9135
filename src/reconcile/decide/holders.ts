// Finds what may have been set up with a generated child that is missing.
import type { KubeObject } from "../../kube/objects.ts";
import { CLAIM, OWNER_KEY } from "../../metadata/marks.ts";
import { idOf, MOST_REMEMBERED, type State } from "../../metadata/state.ts";
import { type Child, describe } from "../../render/render.ts";
import { claimsOfSet, describeClaim } from "./claims.ts";
import type { Facts } from "./facts.ts";
import { mountsOf } from "./mounts.ts";
import { findOwned } from "./owned.ts";
import { hasOwnership } from "./ownership.ts";
import { isGenerated, mayBeSetUp, mayHaveValueOf } from "./safety.ts";

/** Returns its kind and name. */
export function findHolder(facts: Facts, child: Child, children: readonly Child[]): string | undefined {
  const { made, former, unmarked } = facts.state;
  if ([...made, ...former].includes(idOf(facts.cr, child.groupKind, child.name))) {
    const sibling = children.find((other) => mayHaveValueOf(child, other));
    return sibling ? describe(sibling) : earlierClaim(facts, children) ?? formerHolder(facts, child);
  }
  // It may have existed all the same, if the CR is new or has lost its state.
  const claim = earlierClaim(facts, children);
  if (claim && (made.length === 0 || unmarked)) return claim;
  const earlier = children.filter(({ live, ownership }) =>
    live && (claim || unmarked || isOlder(live, facts.cr) || !hasOwnership(facts, live, ownership))
  );
  return mounter(facts, child, earlier);
}

function isOlder({ metadata }: KubeObject, cr: KubeObject): boolean {
  return metadata.creationTimestamp! < cr.metadata.creationTimestamp!;
}

/** A claim that a child would use, and that was there before that child or before the CR. */
function earlierClaim(facts: Facts, children: readonly Child[]): string | undefined {
  for (const child of children) {
    for (const name of child.groupKind === CLAIM ? [child.name] : claimsOfSet(child, 1)) {
      const claim = facts.lookups.claim(name);
      if (!claim || (!child.fixesClaims && claim.metadata.annotations?.[OWNER_KEY] !== facts.owner.words)) continue;
      if (!child.live || isOlder(claim, facts.cr)) return describeClaim(name);
    }
  }
  return undefined;
}

/** What is no longer declared, and has kept its data. */
function formerHolder(facts: Facts, { name: { namespace } }: Child): string | undefined {
  const kept = findOwned(facts).owned.find(mayBeSetUp);
  if (kept) return kept.words;
  for (const name of namespace ? facts.state.claims : []) {
    if (facts.lookups.claim({ name, namespace })) return describeClaim({ name, namespace });
  }
  return undefined;
}

/** A child that mounts it already, which shows that it isn't new to the Katalog. The cache holds no pod templates. */
function mounter(facts: Facts, { key }: Child, children: readonly Child[]): string | undefined {
  for (const child of children) {
    if (!child.desired || !mountsOf(child.desired.manifest).has(key)) continue;
    const whole = facts.lookups.get(child.kind.resource, child.name);
    if (whole && mountsOf(whole).has(key)) return describe(child);
  }
  return undefined;
}

/** For the state. A StatefulSet's claims outlive it, and then nothing else leads to them. */
export function claimsToRemember({ claims }: State, children: readonly Child[]): string[] {
  if (!children.some(isGenerated)) return claims;
  const names = children.filter(({ live }) => live).flatMap((set) => claimsOfSet(set, 1)).map(({ name }) => name);
  return [...claims.filter((name) => !names.includes(name)), ...names].slice(-MOST_REMEMBERED);
}
