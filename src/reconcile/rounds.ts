// The loop at the heart of a reconcile: render, decide, execute, and again until there is nothing left to do.
import { jsonEqual } from "../common/json.ts";
import { hasReference } from "../metadata/references.ts";
import type { Child } from "../render/child.ts";
import { type Change, failuresIn, isBlock, isWrite, type Result } from "./change.ts";
import { protect } from "./cr/cr-writer.ts";
import { endRequestsOfNewJobs } from "./cr/remake.ts";
import { decide, type Goal } from "./decide/decide.ts";
import type { Facts } from "./decide/facts.ts";
import { appliedAmong, toRecord } from "./decide/last-applied.ts";
import { couldRefer } from "./decide/ownership.ts";
import { execute } from "./execute/execute.ts";
import { outlookOf } from "./operations/triggers.ts";
import { factsOf, type Run, withFacts } from "./run.ts";

export interface Rounds<G extends Goal> {
  /** With the children as they now are. */
  readonly goal: G;
  readonly results: readonly Result[];
}

/**
 * `render` is called again after each round that wrote a child, since other children may read that one. What comes of
 * each change is added to `results`, where it stays even if a later round throws.
 */
export async function runRounds<G extends Goal>(
  run: Run,
  render: (facts: Facts) => G,
  results: Result[] = [],
): Promise<Rounds<G>> {
  const { writer, memory } = run;
  let goal = await nextGoal(run, render);
  for (;;) {
    const children = "rendering" in goal ? goal.rendering.children : undefined;
    for (const { desired } of children ?? []) if (desired) writer.mask.note(desired.manifest);

    const { changes, state } = await withFacts(run, (facts) => decide(facts, goal, results));
    const writesChildren = changes.some(isWrite);
    writer.stage(state);
    // Before any removal, which may take long. A Job that isn't on record could end meanwhile, and be run again.
    if (children && !writesChildren) await recordChildren(run, children);
    await saveIntent(run, goal);
    if (changes.length === 0) break;
    if (!changes.every(sendsNothing)) await run.records.confirmCurrent();
    await endRequestsOfNewJobs(writer, changes);

    results.push(...await execute(run, changes));
    run.signal.throwIfAborted();
    if (!writesChildren) continue;
    run.lookups.forgetObjects();
    goal = await nextGoal(run, render);
  }
  if ("rendering" in goal) {
    memory.children.keepOnly(goal.rendering.children);
    memory.fights.end(goal.rendering.children, failuresIn(results));
  }
  return { goal, results };
}

/** What triggers have seen is on record before a child is made from it, or a change during an outage would go unseen. */
async function nextGoal<G extends Goal>(run: Run, render: (facts: Facts) => G): Promise<G> {
  const { writer: { revision }, records } = run;
  const goal = await withFacts(run, render);
  if (goal.is !== "converge" || (revision.operations.length === 0 && !records.record.operations)) return goal;
  const { ledger } = await withFacts(run, (facts) => outlookOf(facts, goal.rendering));
  return await records.saveLedger(ledger) ? withFacts(run, render) : goal;
}

function sendsNothing(change: Change): boolean {
  return isBlock(change) || change.is === "keep";
}

/** Notes how each Job stands and what each ordered child was last given, in one write if either has changed. */
async function recordChildren(run: Run, children: readonly Child[]): Promise<void> {
  const { writer, records, memory } = run;
  const facts = factsOf(run);
  const remembered = appliedAmong(facts, children);
  const isOver = writer.cr.metadata.deletionTimestamp && !records.ledger.run;
  const applied = isOver ? undefined : toRecord(facts, children, remembered);
  for (const [key, applied] of remembered) memory.children.note(key, { applied });
  if (!records.isKept) return;
  await memory.jobs.record(writer.cr, children, records.record.jobs, (jobs) => records.save({ jobs, applied }));
  if (!jsonEqual(applied, records.record.applied)) await records.save({ applied });
}

/**
 * Stores the finalizer, the state and the Katalog's claim before anything is sent. So what is made can be found again
 * after a crash, and nothing is removed from a CR that another Katalog has just claimed.
 */
async function saveIntent({ writer, records, reporter }: Run, goal: Goal): Promise<void> {
  if (goal.is !== "converge" && goal.is !== "repair") return;
  const { children } = goal.rendering;
  const lacksReference = ({ ownership, live }: Child) =>
    ownership.reference && live?.metadata.uid && !hasReference(writer.cr, live);
  if (children.some(lacksReference)) await writer.confirmAlive();
  // An orphaning shows only in references that have gone, so the record's stands in for a child that can have none.
  const cannotRefer = ({ name, options }: Child) => !options.retain && !couldRefer(writer, { metadata: name });
  if (!records.isKept && children.some(cannotRefer)) {
    await records.open(reporter);
    await records.save();
  }
  await protect(writer, children);
}
