// Finds what may have been set up with a generated child that is missing.
import type { KubeObject } from "../kube/objects.ts";
import { CLAIM, OWNER_KEY } from "../metadata/marks.ts";
import { idOf, MOST_REMEMBERED } from "../metadata/state.ts";
import { type Child, describe } from "../render/render.ts";
import { claimsOfSet, describeClaim, findClaim } from "./claims.ts";
import { mountsOf } from "./mounts.ts";
import { findOwned } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { isGenerated, mayBeSetUp, mayHaveValueOf } from "./safety.ts";
import { isTied } from "./ties.ts";

/** Gives the words for it. */
export async function findHolder(pass: Pass, child: Child, children: readonly Child[]): Promise<string | undefined> {
  const { made, former, unmarked } = pass.state;
  if ([...made, ...former].includes(idOf(pass.cr, child.groupKind, child.name))) {
    const sibling = children.find((other) => mayHaveValueOf(child, other));
    return sibling ? describe(sibling) : await earlierClaim(pass, children) ?? await formerHolder(pass, child);
  }
  // It may have existed all the same, if the CR is new or has lost its state.
  const claim = await earlierClaim(pass, children);
  if (claim && (made.length === 0 || unmarked)) return claim;
  const earlier = children.filter(({ live, ownership }) =>
    live && (claim || unmarked || isOlder(live, pass.cr) || !isTied(pass, live, ownership))
  );
  return await mounter(pass, child, earlier);
}

function isOlder({ metadata }: KubeObject, cr: KubeObject): boolean {
  return metadata.creationTimestamp! < cr.metadata.creationTimestamp!;
}

/** A StatefulSet's claims outlive it, and then nothing else leads to them. */
export function noteClaims(pass: Pass, children: readonly Child[]): void {
  if (!children.some(isGenerated)) return;
  const names = children.filter(({ live }) => live).flatMap((set) => claimsOfSet(set, 1)).map(({ name }) => name);
  const known = pass.state.claims.filter((name) => !names.includes(name));
  pass.stage({ claims: [...known, ...names].slice(-MOST_REMEMBERED) });
}

/** A claim that a child would use, and that was there before that child or before the CR. */
async function earlierClaim(pass: Pass, children: readonly Child[]): Promise<string | undefined> {
  for (const child of children) {
    for (const name of child.groupKind === CLAIM ? [child.name] : claimsOfSet(child, 1)) {
      const claim = await findClaim(pass, name);
      if (!claim || (!child.fixesClaims && claim.metadata.annotations?.[OWNER_KEY] !== pass.owner.words)) continue;
      if (!child.live || isOlder(claim, pass.cr)) return describeClaim(name);
    }
  }
  return undefined;
}

/** What is no longer declared, and has kept its data. */
async function formerHolder(pass: Pass, { name: { namespace } }: Child): Promise<string | undefined> {
  const kept = (await findOwned(pass)).owned.find(mayBeSetUp);
  if (kept) return kept.words;
  for (const name of namespace ? pass.state.claims : []) {
    if (await findClaim(pass, { name, namespace })) return describeClaim({ name, namespace });
  }
  return undefined;
}

/** A child that mounts it already, which shows that it isn't new to the Katalog. The cache holds no pod templates. */
async function mounter(pass: Pass, { key }: Child, children: readonly Child[]): Promise<string | undefined> {
  for (const child of children) {
    if (!child.desired || !mountsOf(child.desired.manifest).has(key)) continue;
    const whole = await pass.context.client.get(child.kind.resource, child.name, { signal: pass.signal });
    if (whole && mountsOf(whole).has(key)) return describe(child);
  }
  return undefined;
}
