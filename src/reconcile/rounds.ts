// The loop at the heart of a reconcile: render, decide, execute, and again until there is nothing left to do.
import { hasReference } from "../metadata/references.ts";
import type { Child } from "../render/render.ts";
import { failuresIn, isWrite, type Result } from "./change.ts";
import { protect } from "./cr/cr-writer.ts";
import { decide, type Goal } from "./decide/decide.ts";
import type { Facts } from "./decide/facts.ts";
import { couldRefer } from "./decide/ownership.ts";
import { execute } from "./execute/execute.ts";
import { type Run, withFacts } from "./run.ts";

export interface Rounds<G extends Goal> {
  /** With the children as they now are. */
  readonly goal: G;
  readonly results: readonly Result[];
}

/** `render` is called again after each round that wrote a child, since other children may read that one. */
export async function runRounds<G extends Goal>(run: Run, render: (facts: Facts) => G): Promise<Rounds<G>> {
  const results: Result[] = [];
  let goal = await withFacts(run, render);
  for (;;) {
    const children = "rendering" in goal ? goal.rendering.children : [];
    for (const { desired } of children) if (desired) run.writer.mask.note(desired.manifest);

    const { changes, state } = await withFacts(run, (facts) => decide(facts, goal, results));
    run.writer.stage(state);
    if (changes.length === 0) break;

    const writesChildren = changes.some(isWrite);
    if (writesChildren) await saveIntent(run, goal);
    results.push(...await execute(run, changes));
    run.signal.throwIfAborted();
    if (!writesChildren) continue;
    run.lookups.forgetObjects();
    goal = await withFacts(run, render);
  }
  if ("rendering" in goal) await remember(run, goal.rendering.children, results);
  await saveIntent(run, goal);
  return { goal, results };
}

/** Stores the finalizer and the state, so that whatever is made can be found again after a crash. */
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

async function remember(run: Run, children: readonly Child[], results: readonly Result[]): Promise<void> {
  const { memory, records, writer } = run;
  memory.children.keepOnly(children);
  memory.fights.end(children, failuresIn(results));
  if (!records.isKept) return;
  await memory.jobs.record(writer.cr, children, records.record.jobs, (jobs) => records.save({ jobs }));
}
