// Keeps a missing child from being made anew where that would cost data.
import { OWNER_KEY } from "../metadata/marks.ts";
import { idOf } from "../metadata/state.ts";
import type { Blocker } from "../render/progress.ts";
import { type Child, describe, type Rendering } from "../render/render.ts";
import { claimsOfSet, describeClaim, findClaim } from "./claims.ts";
import { findHolder } from "./holders.ts";
import type { Pass } from "./pass.ts";
import { isRequested, remakeCommand } from "./remake.ts";
import { isGenerated, mustBeRestored } from "./safety.ts";

/** An object that is put back without our labels isn't watched. */
const RECHECK_MS = 15_000;

/** Which of the `missing` children are not to be created, and why. */
export async function withheld(
  pass: Pass,
  rendering: Rendering,
  missing: readonly Child[],
): Promise<Map<string, Blocker>> {
  const unasked = missing.filter((child) => !isRequested(pass, child));
  const awaited = pass.state.restoring ? await awaitedRestore(pass, rendering, unasked) : undefined;
  // Whatever else was started would run without its data.
  const blockers = new Map(awaited ? missing.map(({ key }) => [key, awaited]) : []);
  for (const child of awaited ? [] : unasked.filter(isGenerated)) {
    const blocker = await lostValue(pass, child, rendering.children);
    if (blocker) blockers.set(child.key, blocker);
  }
  if (blockers.size > 0) pass.requeueWithin(RECHECK_MS);
  return blockers;
}

function idIn({ cr }: Pass, { groupKind, name }: Child): string {
  return idOf(cr, groupKind, name);
}

async function awaitedRestore(
  pass: Pass,
  rendering: Rendering,
  missing: readonly Child[],
): Promise<Blocker | undefined> {
  const { cr, owner, state: { origin, unmarked, kinds } } = pass;
  if (unmarked) {
    const presumed = rendering.children.filter((child) => mustBeRestored(child) && kinds.includes(child.groupKind));
    pass.stage({ made: [...pass.state.made, ...presumed.map((child) => idIn(pass, child))] });
  }
  // What lies outside a namespace that was restored under another name is still the original's.
  const awaited = missing.filter((child) =>
    pass.state.made.includes(idIn(pass, child)) && mustBeRestored(child) &&
    (child.name.namespace === cr.metadata.namespace || origin === owner.words || !cr.metadata.namespace)
  );
  for (const child of awaited) {
    const absent = await exists(pass, child)
      ? undefined
      : child.fixesClaims
      ? await absentClaim(pass, child)
      : describe(child);
    if (!absent) continue;
    const message = `This ${cr.kind} is a copy of one that had ${absent}, and waits for that to be restored. ` +
      `To start afresh instead, run: ${remakeCommand(pass, "*")}`;
    return { reason: "AwaitingRestore", message, stalled: true };
  }
  const isKnown = rendering.unplaced.length === 0 && awaited.every(({ desired }) => desired);
  if (isKnown && !pass.isHookSilent) pass.stage({ restoring: undefined });
  return undefined;
}

async function lostValue(pass: Pass, child: Child, children: readonly Child[]): Promise<Blocker | undefined> {
  const { cr, owner, state: { made } } = pass;
  const id = idIn(pass, child);
  const holder = await findHolder(pass, child, children);
  if (!holder || await exists(pass, child)) return undefined;
  pass.stage({ made: [...made, id] });
  const message =
    `${describe(child)} held a generated value and is gone, but ${holder} may have been set up with it. ` +
    `Put it back, with the annotation ${OWNER_KEY}=${owner.words}. ` +
    `Or, to give this ${cr.kind} a new value, run: ${remakeCommand(pass, child.name.name)}`;
  return { reason: "GeneratedValueLost", message, stalled: true };
}

async function exists({ context: { client }, signal }: Pass, { kind, name }: Child): Promise<boolean> {
  const object = await client.get(kind.resource, name, { signal });
  return !!object && !object.metadata.deletionTimestamp;
}

/** A StatefulSet that came before its claims would make empty ones. */
async function absentClaim(pass: Pass, set: Child): Promise<string | undefined> {
  for (const name of claimsOfSet(set)) if (!await findClaim(pass, name)) return describeClaim(name);
  return undefined;
}
