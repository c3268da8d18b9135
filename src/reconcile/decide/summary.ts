// What the results of a reconcile mean for the CR's status.
import { someOf } from "../../common/numbers.ts";
import { shellWord } from "../../common/shell.ts";
import { resourceName } from "../../kube/objects.ts";
import { instanceFlag, JOB } from "../../metadata/marks.ts";
import { reportingOf, unreadiness } from "../../metadata/readiness.ts";
import { assess, type Blocker, blockerOfUnready, mainBlocker } from "../../render/progress.ts";
import type { Rendering } from "../../render/render.ts";
import type { World } from "../../render/world.ts";
import { failuresIn, isRemoval, type Owned, removalFailure, type Result } from "../change.ts";
import { type OperationsSummary, summariseOperations } from "../operations/summary.ts";
import type { Facts, Parent } from "./facts.ts";
import { damageTo } from "./last-applied.ts";
import { isLeftOver, isRunning } from "./safety.ts";

const STILL_RUNNING = { why: "is no longer declared, and has not finished. Delete it if it needn't" };

export interface Summary {
  /** By child key. Undefined means ready. */
  readonly blockers: ReadonlyMap<string, Blocker | undefined>;
  /** The one that the status names. */
  readonly blocker?: Blocker;
  readonly operations?: OperationsSummary;
  /** Absent where pruning failed. */
  readonly pruned?: { readonly leftOver?: string };
}

/** `waitingFor` is what a run's step waits for. */
export function summarise(
  facts: Facts,
  rendering: Rendering,
  results: readonly Result[],
  waitingFor?: string,
): Summary {
  const summary = summariseChildren(facts, rendering, results);
  if (facts.revision.operations.length === 0) return summary;
  const operations = summariseOperations(facts, rendering, waitingFor);
  return { ...summary, operations, blocker: mainBlocker([operations.blocker, summary.blocker]) };
}

function summariseChildren(facts: Facts, rendering: Rendering, results: readonly Result[]): Summary {
  const { world } = facts;
  const blockers = assess(rendering, world, failuresIn(results));
  const own = withDamage(facts, rendering, blockers);
  const failure = removalFailure(results);
  if (failure) return { blockers, blocker: own ?? failure };

  const removals = results.map(({ change }) => change).filter(isRemoval);
  const hooks = removals.filter((change) => change.is === "keep" && change.isHooks).map(({ object }) =>
    blockerOf(object, world)
  );
  const jobs = removals.filter(({ is, object }) => is === "keep" && object.groupKind === JOB && isRunning(object))
    .map(({ object }) => blockerOfUnready(object.words, STILL_RUNNING, world));
  const leftOver = removals.filter(({ is, object }) =>
    is === "leave over" || (is === "keep" && isLeftOver(object.live))
  );
  return {
    blockers,
    blocker: own ?? mainBlocker([...hooks, ...jobs]),
    pruned: { leftOver: explainLeftOver(facts, leftOver.map(({ object }) => object.words)) },
  };
}

/** The main blocker. Both it and `blockers` are made to tell of any child that waits, and couldn't be repaired. */
function withDamage(
  facts: Facts,
  { children }: Rendering,
  blockers: Map<string, Blocker | undefined>,
): Blocker | undefined {
  const damaged = children.flatMap((child) => {
    const blocker = blockers.get(child.key);
    const damage = blocker?.reason === "Waiting" && !blocker.awaitsHook && damageTo(facts, child);
    if (!damage) return [];
    const message = blocker.message.replace(" is waiting for ", ` ${damage}, and its repair is waiting for `);
    blockers.set(child.key, { ...blocker, message });
    return [message];
  });
  const main = mainBlocker(blockers.values());
  if (!main || damaged.length === 0 || damaged.includes(main.message)) return main;
  return { ...main, message: `${damaged[0]}. ${main.message}` };
}

function blockerOf({ resource, live, words }: Owned, world: World): Blocker | undefined {
  const kind = world.findKind({ ...resource, plural: undefined });
  const unready = unreadiness(live, kind && reportingOf(kind, world.reportsStatus(kind)));
  return unready && blockerOfUnready(words, unready, world);
}

const MOST_NAMED = 5;

function explainLeftOver({ cr, kind, marks }: Parent, words: readonly string[]): string | undefined {
  if (words.length === 0) return undefined;
  const { name, namespace } = cr.metadata;
  const command = ["ork", "prune", resourceName(kind.resource), name, ...namespace ? ["--namespace", namespace] : []];
  return `No longer declared, and kept until this ${cr.kind} is deleted: ${someOf(words.toSorted(), MOST_NAMED)}. ` +
    `To delete what is left over, run: ${command.map(shellWord).join(" ")}${instanceFlag(marks)}`;
}
