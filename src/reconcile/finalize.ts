// One reconcile of a CR that is being deleted. It never waits: each child that goes requeues the CR.
import { foreignFinalizers, hasOurFinalizer } from "../metadata/finalizers.ts";
import type { Blocker } from "../render/progress.ts";
import type { Read } from "../render/reads.ts";
import { keysOf, type Owned, type Result } from "./change.ts";
import { cleanUp } from "./cleanup.ts";
import { admit } from "./cr/admit.ts";
import { remainingOf, sortChildren } from "./decide/deletion.ts";
import { hasExposedChild } from "./decide/orphaning.ts";
import { windDown } from "./operations/wind-down.ts";
import { standingOf, takeOffPatches } from "./patches/patches.ts";
import { errorIn, failed, NOTHING, recheckIn, type Report } from "./report.ts";
import { runRounds } from "./rounds.ts";
import { type Run, withFacts } from "./run.ts";

export async function finalize(run: Run): Promise<Report> {
  const { writer, records, memory: { stored }, context: { log } } = run;
  const { marks, revision: { manages, entry } } = writer;
  if (!manages || !hasOurFinalizer(writer.cr, marks, entry.finalizers)) return NOTHING;
  await writer.recogniseState();
  if (records.isKept || await withFacts(run, hasExposedChild)) await records.noteDeletion();
  stored.isOrphaning ||= writer.cr.metadata.finalizers?.includes("orphan") || records.record.deletion === "orphan";
  const admission = await admit(run);
  const { cr, reads } = admission;

  const running = await windDown(run, admission);
  if (running) return running;
  const cleanup = await cleanUp(run, admission);
  if (cleanup) {
    // Cleanup may need the CR's access, but one that is stuck mustn't keep what has been withdrawn.
    const { results } = cleanup.stalled ? await runRounds(run, () => ({ is: "revoke", cr })) : NOTHING;
    return waitingFor(cleanup, results, reads);
  }

  // A patch may point at a child, so it goes first.
  const { blocker, error, recheckMs } = standingOf(stored.isOrphaning ? [] : await takeOffPatches(run, cr));
  if (blocker) return { ...NOTHING, reads, findings: { blocker }, error, recheckMs };

  const { goal, results } = await runRounds(run, (facts) => {
    const deletion = sortChildren(facts, cr, !!stored.isOrphaning);
    stored.isOrphaning = deletion.isOrphaning;
    return { is: "delete", ...deletion };
  });
  const asked = keysOf(results, () => true);
  const lingering = remainingOf(writer, goal, results).find(({ key }) => asked.has(key));
  if (lingering || errorIn(results)) return waitingFor(lingering && blockerOf(lingering), results, reads);
  await writer.save({}, { finalizers: foreignFinalizers(writer.cr, marks, entry.finalizers) });
  log.info("Finished cleaning up", { object: run.key });
  return { results, reads };
}

function waitingFor(blocker: Blocker | undefined, results: readonly Result[], reads: readonly Read[]): Report {
  const error = errorIn(results);
  return { results, reads, recheckMs: recheckIn(results), ...error ? failed(error) : { findings: { blocker } } };
}

function blockerOf({ live, words }: Owned): Blocker {
  const finalizers = live.metadata.finalizers ?? [];
  const detail = finalizers.length > 0 ? ` (its finalizers: ${finalizers.join(", ")})` : "";
  return { reason: "Deleting", message: `Waiting for ${words} to be deleted${detail}` };
}
