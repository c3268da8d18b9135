// Decides which declared children are written next: independent ones at once, the rest in later rounds.
import { flatMapLoaded } from "../../cache/not-loaded.ts";
import { isLostJob } from "../../metadata/job-records.ts";
import { ADOPTED_LABEL, grantsAccess, NAMESPACE } from "../../metadata/marks.ts";
import { assess } from "../../render/progress.ts";
import { type Child, describe } from "../../render/child.ts";
import type { Rendering } from "../../render/render.ts";
import { block, type Change, failuresIn, isWrite, keysOf, type Result } from "../change.ts";
import { decideClaimGrowth } from "./claims.ts";
import { AbsentSiblings, decideAdoption } from "./conflicts.ts";
import { differenceOf, explainDrift } from "./drift.ts";
import { type Facts, orHeld } from "./facts.ts";
import { asLastApplied } from "./last-applied.ts";
import { hasOwnership } from "./ownership.ts";
import { decideRotation } from "./rotation.ts";
import { isAdopted, isStamped } from "./stamps.ts";
import { unapplied } from "./unapplied.ts";

/** A second write is for a child whose values changed with the first round. More would be a loop. */
const MOST_WRITES = 2;

type MayWrite = (child: Child) => boolean;

export function decideWrites(
  facts: Facts,
  rendering: Rendering,
  results: readonly Result[],
  mayWrite: MayWrite,
): Change[] {
  const failures = failuresIn(results);
  const tried = Map.groupBy(results.filter(({ change }) => isWrite(change)), ({ change }) => change.key);
  const changeFor = (child: Child, mayChange: boolean) =>
    nextChange(facts, child, mayChange, tried.get(child.key)?.at(-1)) ??
      (mayChange ? decideRotation(facts, rendering, child, tried.get(child.key) ?? []) : undefined);

  const due = rendering.children.filter((child) => !failures.has(child.key) && changeFor(child, true));
  const valueless = rendering.children.filter(({ key, waitingFor }) => waitingFor && !failures.has(key));
  if (due.length + valueless.length === 0) return [];
  const blockers = assess(rendering, facts.world, failures);
  const unwritten = new Set(due.map(({ key }) => key));
  // A change to access may be a withdrawal, which no sibling may hold up.
  const isFree = ({ live, groupKind, after }: Child) =>
    (!!live && grantsAccess(groupKind)) || after.every((key) => !blockers.get(key) && !unwritten.has(key));
  const absent = new AbsentSiblings(facts, rendering);

  function roundOf(children: readonly Child[], mayChange: (child: Child) => boolean): Change[] {
    const possible = children.flatMap((child) => {
      const change = changeFor(child, mayChange(child));
      return change ? [{ child, change }] : [];
    });
    // What reads another child goes after it, so that it is written once, with the new values. So does what names
    // one, since creating it shows whether the name is free.
    const pending = new Set(possible.map(({ child }) => child.key));
    const independent = possible.filter(({ child }) =>
      ![...child.inputs, ...absent.namedBy(child).map(({ key }) => key)].some((key) => pending.has(key))
    );
    const next = (independent.length > 0 ? independent : possible)
      .filter(({ child, change }) =>
        mayWrite(child) && (change.is === "rotate" || hasTriesLeft(child, tried.get(child.key) ?? []))
      );
    return flatMapLoaded(next, ({ child, change }) => {
      const refusal = absent.refusalOf(child);
      return refusal.length > 0 ? refusal : [change];
    });
  }

  const writes = roundOf(due, isFree);
  if (writes.length > 0) return writes;
  // Repairs of the children that wait come last, since the other writes might have ended their wait.
  const waiting = new Set([...due.filter((child) => !isFree(child)), ...valueless]);
  const lacking = missingNamespaces(rendering);
  const housed = [...waiting].filter(({ name }) => !lacking.has(name.namespace));
  return roundOf(housed.flatMap((child) => asLastApplied(facts, child) ?? []), () => true);
}

function missingNamespaces({ children }: Rendering): Set<string | undefined> {
  return new Set(
    children.filter(({ groupKind, live }) => groupKind === NAMESPACE && (!live || live.metadata.deletionTimestamp))
      .map(({ name }) => name.name),
  );
}

/** A `once` child that has vanished again waits for the next reconcile, which knows what became of it. */
function hasTriesLeft({ options }: Child, tried: readonly Result[]): boolean {
  const written = tried.filter(({ is }) => is === "done").length;
  return written < (options.once ? 1 : MOST_WRITES) && tried.length < 2 * MOST_WRITES;
}

/** `mayChange` is false while the child waits for others. Its ownership is kept right even then. */
function nextChange(facts: Facts, child: Child, mayChange: boolean, last: Result | undefined): Change | undefined {
  const { key, live, desired, options } = child;
  const about = { key, child };
  if (last?.is === "name taken" && !live?.metadata.uid) return decideAdoption(facts, child, last.existing);
  if (!live) {
    if (!desired || !mayChange) return undefined;
    return facts.history.wasDeleted(key)
      ? { ...about, is: "create", desired, reason: "it was deleted", symptom: "keeps being deleted or unlabelled" }
      : { ...about, is: "create", desired, reason: "it is declared" };
  }
  if (isLostJob(live) && !facts.history.isLost(key)) {
    return { ...about, is: "look for", reason: "it went before it ended", symptom: "keeps being unlabelled" };
  }
  if (!live.metadata.uid || live.metadata.deletionTimestamp) return undefined;

  // Its selectors are kept only while it has the label, so that comes back before any update.
  const lacksAdopted = !live.metadata.labels?.[ADOPTED_LABEL] && isAdopted(facts, live, child.candidates);
  if (options.reconcile && desired && mayChange && !lacksAdopted) {
    const difference = differenceOf(facts.marks, live, desired, facts.history.settledAt(key));
    const update = { ...about, live, desired };
    if (difference && last?.is === "immutable") {
      return { ...update, is: "recreate", reason: "an immutable field has changed" };
    }
    if (difference?.is === "outdated") return { ...update, is: "update", reason: "its manifest has changed" };
    if (difference) return { ...update, is: "update", ...explainDrift(facts.marks, live, desired, difference.fields) };
  }
  const isOwned = hasOwnership(facts, live, child.ownership);
  if (isOwned && isStamped(facts, child, live)) return undefined;
  const lost = isOwned ? "Orkestra's labels" : "its owner";
  return { ...about, is: "repair ownership", live, reason: `it lacks ${lost}`, symptom: `keeps losing ${lost}` };
}

/** What is wrong with children that need no write, and the claims that are to grow. */
export function decideAfterWrites(
  facts: Facts,
  rendering: Rendering,
  results: readonly Result[],
  mayWrite: MayWrite,
): Change[] {
  const failures = failuresIn(results);
  const misdirected = keysOf(results, (result) => result.is === "blocked" && !!result.blocker.isSiblings);
  const held = keysOf(results, ({ change }) => change.is === "hold");
  const grown = keysOf(results, ({ change }) => change.is === "grow claim");
  let absent: AbsentSiblings | undefined;

  return flatMapLoaded(rendering.children, (child) => {
    const { key } = child;
    if (child.live && grantsAccess(child.groupKind) && !misdirected.has(key) && !held.has(key)) {
      const refusal = (absent ??= new AbsentSiblings(facts, rendering)).refusalOf(child);
      if (refusal.length > 0) return refusal;
    }
    if (failures.has(key)) return [];
    const blocker = facts.recentFight(key) ?? unapplied(child);
    const growth = child.fixesClaims && mayWrite(child) && !grown.has(key)
      ? orHeld(key, `write ${describe(child)}`, () => decideClaimGrowth(facts, child))
      : [];
    return [...blocker ? [block(key, blocker, child)] : [], ...growth];
  });
}
