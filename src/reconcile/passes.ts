// Brings a CR's children and patches in line, and does so again after each move of its operations.
import type { Admission } from "../render/pipeline.ts";
import type { Read } from "../render/reads.ts";
import { netResults, type Result } from "./change.ts";
import { goalFor } from "./decide/decide.ts";
import { operate, type Operated, type Pass } from "./operations/operate.ts";
import { keepPatches, type PatchResult } from "./patches/patches.ts";
import { runRounds } from "./rounds.ts";
import type { Run } from "./run.ts";

/** As they are after the last pass. */
interface Passes {
  readonly goal: ReturnType<typeof goalFor>;
  readonly reads: readonly Read[];
  readonly patches: PatchResult[];
  readonly operated: Operated;
}

/** `results` gets what came of the children's changes, and keeps that even if a later pass throws. */
export async function runPasses(run: Run, admission: Admission, results: Result[]): Promise<Passes> {
  let goal!: Passes["goal"];
  let reads: readonly Read[] = [];
  let patches: PatchResult[] = [];
  const passes: Result[][] = [];
  async function pass(): Promise<Pass> {
    // Each pass decides afresh, since a step may want a child written again.
    const own: Result[] = [];
    passes.push(own);
    ({ goal } = await runRounds(run, (facts) => {
      const rendered = admission.render(facts.hook);
      reads = rendered.reads;
      return goalFor(admission, facts, rendered);
    }, own).finally(() => results.splice(0, Infinity, ...netResults(passes))));
    if (goal.is === "converge") patches = await keepPatches(run, goal.rendering, patches);
    return { rendering: goal.is === "converge" ? goal.rendering : undefined, results: own };
  }
  const operated = await operate(run, admission, await pass(), pass);
  return { goal, reads, patches, operated };
}
