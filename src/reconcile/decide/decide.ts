// Works out the next changes for one CR. It sends nothing, and every rule about what may be deleted is in this folder.
import type { Stall } from "../../expression/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { HASH_ANNOTATION, JOB } from "../../metadata/marks.ts";
import { grantsIn } from "../../render/grants.ts";
import type { Admission, Rendered } from "../../render/pipeline.ts";
import type { Child } from "../../render/child.ts";
import type { Rendering } from "../../render/render.ts";
import type { World } from "../../render/world.ts";
import { removalFailure, type Result } from "../change.ts";
import { decideAdoptions, NO_ADOPTIONS } from "./adoption.ts";
import { decideAfterWrites, decideWrites } from "./children.ts";
import { decideDeletion, type Deletion } from "./deletion.ts";
import { type Decision, type Facts, withState } from "./facts.ts";
import { underOperations } from "./holds.ts";
import { stateBeforeWrites } from "./next-state.ts";
import { decidePrune, hasPruned, stateAfterPrune } from "./prune.ts";
import { decideRevocations, grantsOf, mayHaveGrants } from "./revoke.ts";
import { decideWithheld } from "./withhold.ts";

/** What a reconcile is working towards. */
export type Goal =
  /** The children are to be as rendered, and the rest are to go. `renderIn` gives the same CR in another World. */
  | { readonly is: "converge"; readonly rendering: Rendering; renderIn(world: World): Rendered }
  /** The rules no longer accept the spec. What it made is put back as it was, and nothing new is made of it. */
  | { readonly is: "repair"; readonly rendering: Rendering }
  /** There is no rendering, so only access is taken away: what `cr` is no longer given, or all of it without a `cr`. */
  | { readonly is: "revoke"; readonly cr?: KubeObject; readonly stall?: Stall }
  /** The CR is being deleted. First a run that is under way ends, then its `onDelete` Jobs run, and then its children go. */
  | { readonly is: "wind down" | "clean up"; readonly rendering: Rendering }
  | ({ readonly is: "delete" } & Deletion);

/** For a CR that isn't being deleted. */
export function goalFor(
  { verdict, cr, render }: Admission,
  facts: Facts,
  { rendering: declared, stall }: Rendered,
): Goal & { is: "converge" | "repair" | "revoke" } {
  if (!declared) return { is: "revoke", cr, stall };
  const renderIn = (world: World) => render(facts.hook, world);
  const rendering = underOperations(facts, declared, renderIn);
  return verdict === "frozen" ? { is: "repair", rendering } : { is: "converge", rendering, renderIn };
}

/** `results` has what came of the earlier decisions of this reconcile. Call it until it returns no changes. */
export function decide(facts: Facts, goal: Goal, results: readonly Result[]): Decision {
  if (goal.is === "delete") return { changes: decideDeletion(facts, goal, results) };
  if (goal.is === "revoke") {
    if (!mayHaveGrants(facts)) return { changes: [] };
    return { changes: decideRevocations(facts, goal.cr && grantsOf(facts, goal.cr), results) };
  }
  const { rendering } = goal;
  if (goal.is === "clean up") return { changes: decideWrites(facts, rendering, results, () => true) };
  if (goal.is === "wind down") {
    return {
      changes: decideWrites(facts, rendering, results, ({ live }) => !!live).filter(({ is }) => is === "update"),
    };
  }
  if (hasPruned(results)) {
    return { changes: [], state: stateAfterPrune(facts, rendering, results, facts.lookups.labelled().unknown) };
  }

  const withheld = decideWithheld(facts, rendering, results);
  const state = { ...withheld.state, ...stateBeforeWrites(facts, rendering) };
  const known = withState(facts, state);
  const adoptions = goal.is === "converge" && withheld.changes.length === 0
    ? decideAdoptions(known, rendering, goal.renderIn, results)
    : NO_ADOPTIONS;
  const mayWrite = (child: Child) =>
    goal.is === "converge" ? !adoptions.held.some(({ key }) => key === child.key) : isRepairable(facts, child);
  // The first step that has anything to do makes the round, so a replacement exists before what it replaces can go.
  const steps = [
    () => withheld.changes,
    () => adoptions.changes,
    () => decideWrites(known, rendering, results, mayWrite),
    () => adoptions.held,
    () => decideAfterWrites(known, rendering, results, mayWrite),
    () => mayHaveGrants(known) ? decideRevocations(known, grantsIn(rendering), results) : [],
  ];
  for (const step of steps) {
    const changes = step();
    if (changes.length > 0) return { changes, state };
  }

  // Any child that isn't declared may be one that a hook would return.
  const mayPrune = goal.is === "converge" && !(facts.hasHooks && facts.hook.is === "not run");
  if (!mayPrune || removalFailure(results)) return { changes: [], state };
  const pruning = decidePrune(known, rendering, results);
  return { changes: pruning.changes, state: { ...state, ...pruning.state } };
}

function isRepairable({ history }: Facts, { key, groupKind, live, desired }: Child): boolean {
  if (groupKind === JOB) return false;
  return live ? live.metadata.annotations?.[HASH_ANNOTATION] === desired?.hash : history.wasDeleted(key);
}
