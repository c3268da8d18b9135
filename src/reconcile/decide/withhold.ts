// Keeps a missing child from being made anew where that would cost data.
import { flatMapLoaded } from "../../cache/not-loaded.ts";
import { OWNER_KEY } from "../../metadata/marks.ts";
import { idOf, type State } from "../../metadata/state.ts";
import type { Blocker } from "../../render/progress.ts";
import { type Child, describe, type Rendering } from "../../render/render.ts";
import { block, failuresIn, type Result } from "../change.ts";
import { claimsOfSet, describeClaim } from "./claims.ts";
import { type Decision, type Facts, isHookSilent, type Parent, withState } from "./facts.ts";
import { findHolder } from "./holders.ts";
import { isRequested, remakeCommand } from "./remake-requests.ts";
import { isGenerated, mustBeRestored } from "./safety.ts";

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
  // What lies outside a namespace that was restored under another name is still the original's.
  const awaited = missing.filter((child) =>
    made.includes(idIn(facts, child)) && mustBeRestored(child) &&
    (child.name.namespace === cr.metadata.namespace || origin === owner.words || !cr.metadata.namespace)
  );
  for (const child of awaited) {
    const absent = exists(facts, child) ? undefined : child.fixesClaims ? absentClaim(facts, child) : describe(child);
    if (!absent) continue;
    const message = `This ${cr.kind} is a copy of one that had ${absent}, and waits for that to be restored. ` +
      `To start afresh instead, run: ${remakeCommand(facts, "*")}`;
    return { blocker: { reason: "AwaitingRestore", message }, state: { made } };
  }
  const isOver = unplaced.length === 0 && awaited.every(({ desired }) => desired) && !isHookSilent(facts);
  return { state: { made, restoring: !isOver || undefined } };
}

function lostValue(facts: Facts, child: Child, children: readonly Child[]): Blocker | undefined {
  const holder = findHolder(facts, child, children);
  if (!holder || exists(facts, child)) return undefined;
  const message =
    `${describe(child)} held a generated value and is gone, but ${holder} may have been set up with it. ` +
    `Put it back, with the annotation ${OWNER_KEY}=${facts.owner.words}. ` +
    `Or, to give this ${facts.cr.kind} a new value, run: ${remakeCommand(facts, child.name.name)}`;
  return { reason: "GeneratedValueLost", message };
}

function exists({ lookups }: Facts, { kind, name }: Child): boolean {
  const object = lookups.get(kind.resource, name);
  return !!object && !object.metadata.deletionTimestamp;
}

/** A StatefulSet that came before its claims would make empty ones. */
function absentClaim({ lookups }: Facts, set: Child): string | undefined {
  const absent = claimsOfSet(set).find((name) => !lookups.claim(name));
  return absent && describeClaim(absent);
}
