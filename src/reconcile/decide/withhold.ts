// Keeps a missing child from being made anew where that would cost data.
import { firstLoaded, flatMapLoaded } from "../../cache/not-loaded.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { ISSUED_ANNOTATION } from "../../metadata/certificate.ts";
import { CLAIM, OWNER_KEY } from "../../metadata/marks.ts";
import { idOf, type State } from "../../metadata/state.ts";
import type { Blocker } from "../../render/progress.ts";
import { type Child, describe, isAuthority } from "../../render/child.ts";
import type { Rendering } from "../../render/render.ts";
import { block, failuresIn, type Result } from "../change.ts";
import { claimsOfSet, describeClaim } from "./claims.ts";
import { type Decision, type Facts, isHookSilent, type Parent, withState } from "./facts.ts";
import { findOwned } from "./owned.ts";
import { hasOwnership } from "./ownership.ts";
import { isRequested, remakeCommand } from "./remake-requests.ts";
import { isGenerated, mayBeSetUp, mayHaveValueOf, mountsOf, mustBeRestored } from "./safety.ts";

/** An object that is put back without our labels isn't watched. */
const RECHECK_MS = 15_000;

export function decideWithheld(facts: Facts, rendering: Rendering, results: readonly Result[]): Decision {
  const missing = rendering.children.filter(({ live }) => !live);
  const unasked = missing.filter((child) => !isRequested(facts.cr, child));
  const failures = failuresIn(results);
  const refuse = (child: Child, blocker: Blocker) =>
    block(child.key, { ...blocker, stalled: true, recheckMs: RECHECK_MS }, child);

  const { blocker, state } = facts.state.restoring ? awaitRestore(facts, rendering, unasked) : {};
  // Whatever else was started would run without its data.
  if (blocker) {
    return { changes: missing.filter(({ key }) => !failures.has(key)).map((child) => refuse(child, blocker)), state };
  }

  const known = withState(facts, state);
  const changes = flatMapLoaded(unasked.filter((child) => isGenerated(child) && !failures.has(child.key)), (child) => {
    const blocker = lostValue(known, child, rendering.children);
    return blocker ? [refuse(child, blocker)] : [];
  });
  if (changes.length === 0) return { changes, state };
  const made = [...known.state.made, ...changes.map(({ child }) => idIn(facts, child!))];
  return { changes, state: { ...state, made } };
}

function idIn({ cr }: Parent, { groupKind, name }: Child): string {
  return idOf(cr, groupKind, name);
}

function awaitRestore(
  facts: Facts,
  { children, unplaced }: Rendering,
  missing: readonly Child[],
): { blocker?: Blocker; state?: Partial<State> } {
  const { cr, owner, state: { origin, unmarked, kinds } } = facts;
  const presumed = children.filter((child) => unmarked && mustBeRestored(child) && kinds.includes(child.groupKind));
  const made = [...facts.state.made, ...presumed.map((child) => idIn(facts, child))];
  const ids = new Set(made);
  // What lies outside a namespace that was restored under another name is still the original's.
  const awaited = missing.filter((child) =>
    ids.has(idIn(facts, child)) && mustBeRestored(child) &&
    (child.name.namespace === cr.metadata.namespace || origin === owner.words || !cr.metadata.namespace)
  );
  const absent = firstLoaded(
    awaited,
    (child) => exists(facts, child) ? undefined : child.fixesClaims ? absentClaim(facts, child) : describe(child),
  );
  if (absent) {
    const message = `This ${cr.kind} is a copy of one that had ${absent}, and waits for that to be restored. ` +
      `To start afresh instead, run: ${remakeCommand(facts, "*")}`;
    return { blocker: { reason: "AwaitingRestore", message }, state: { made } };
  }
  const isOver = unplaced.length === 0 && awaited.every(({ desired }) => desired) && !isHookSilent(facts);
  return { state: { made, restoring: !isOver || undefined } };
}

function lostValue(facts: Facts, child: Child, children: readonly Child[]): Blocker | undefined {
  const holder = isAuthority(child) ? issuedBy(child, children) : findHolder(facts, child, children);
  if (!holder || exists(facts, child)) return undefined;
  const message =
    `${describe(child)} held a generated value and is gone, but ${holder} may have been set up with it. ` +
    `Put it back, with the annotation ${OWNER_KEY}=${facts.owner.words}. ` +
    `Or, to give this ${facts.cr.kind} a new value, run: ${remakeCommand(facts, child.name.name)}`;
  return { reason: "GeneratedValueLost", message };
}

/** Clients that trust the authority would refuse the next certificate. */
function issuedBy({ key }: Child, children: readonly Child[]): string | undefined {
  const issued = children.find(({ certificate, live }) =>
    certificate?.authority.key === key && live?.metadata.annotations?.[ISSUED_ANNOTATION] &&
    !live.metadata.deletionTimestamp
  );
  return issued && describe(issued);
}

function exists({ lookups }: Facts, { kind, name }: Child): boolean {
  const object = lookups.get(kind.resource, name);
  return !!object && !object.metadata.deletionTimestamp;
}

/** A StatefulSet that came before its claims would make empty ones. */
function absentClaim({ lookups }: Facts, set: Child): string | undefined {
  return firstLoaded(claimsOfSet(set), (name) => lookups.claim(name) ? undefined : describeClaim(name));
}

/** The kind and name of an object that may have been set up with a missing child's generated value. */
function findHolder(facts: Facts, child: Child, children: readonly Child[]): string | undefined {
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
  const uses = children.flatMap((child) =>
    (child.groupKind === CLAIM ? [child.name] : claimsOfSet(child, 1)).map((name) => ({ child, name }))
  );
  return firstLoaded(uses, ({ child, name }) => {
    const claim = facts.lookups.claim(name);
    const isTheChilds = claim && (child.fixesClaims || claim.metadata.annotations?.[OWNER_KEY] === facts.owner.words);
    return isTheChilds && (!child.live || isOlder(claim, facts.cr)) ? describeClaim(name) : undefined;
  });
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
