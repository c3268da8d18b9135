// How a rollout stands, for the routes and for `ork rollout status`.
import { counted } from "../common/numbers.ts";
import { instanceFlag, marksOf } from "../metadata/marks.ts";
import { type Failure, type Progress, revisionIn, type RolloutState, targetOf } from "../metadata/rollout.ts";

export type RolloutReport = Progress & {
  /** By number: the Katalog's revision, the one that the CRs are headed for, and the last that completed. */
  revision: number;
  target: number;
  stable: number;
  /** The id of the Katalog's revision. */
  id: string;
  /** Why the CRs are headed for another revision than the Katalog's. */
  undoneBy?: "command" | "failure";
  /** What halted the rollout, or had it undone. */
  failure?: Failure;
  /** Whether it goes no further until someone acts: it has failed, or awaits approval. */
  needsAction: boolean;
  /** All this in a sentence or two. It may name a CR. */
  message: string;
  /** Why revisions are not being stored or loaded. */
  problem?: string;
};

const UNSEEN: Progress = { phase: "checking", total: 0, updated: 0, ready: 0, wave: 0, waves: 0, held: 0 };

export function reportOf(state: RolloutState): RolloutReport {
  const { progress = UNSEEN, undo, attempt, newest, stable } = state;
  const number = (id: string) => revisionIn(state, id).number;
  const failure = attempt?.halt ?? undo?.failure;
  const report = {
    ...progress,
    revision: number(newest),
    target: number(targetOf(state)),
    stable: number(stable),
    id: newest,
    undoneBy: undo && (undo.failure ? "failure" as const : "command" as const),
    failure,
    needsAction: !!failure || progress.phase === "awaitingApproval",
  };
  const command = (verb: string) => `"ork rollout ${verb} ${state.resource}${instanceFlag(marksOf(state.instance))}"`;
  const cause = undo?.failure ? `, because ${describeFailure(undo.failure)}` : "";
  const undone = undo ? `Revision ${report.revision} is undone${cause}. ` : "";
  return { ...report, message: undone + describe(report, command) };
}

function describe(report: Omit<RolloutReport, "message">, command: (verb: string) => string): string {
  const { phase, target, total, updated, ready, wave, waves, held, failure, waitingFor, deletions, pausedBy } = report;
  const reached = `${updated} of ${counted(total, "CR")}`;
  switch (phase) {
    case "checking":
      return `Finding the CRs that revision ${target} changes`;
    case "progressing": {
      const waiting = waitingFor ? `. Waiting for ${waitingFor.cr}: ${waitingFor.message}` : "";
      return `Revision ${target} is in wave ${wave} of ${waves}: ${reached} updated, ${ready} ready${waiting}`;
    }
    case "soaking":
      return `Revision ${target} has reached ${reached}, and wave ${wave} of ${waves} soaks until ${report.soakEndsAt}`;
    case "paused": {
      const until = pausedBy === "older replica"
        ? "a replica that has it leads"
        : pausedBy === "katalog"
        ? 'the entry drops "rollout.paused"'
        : command("resume");
      return `Revision ${target} is paused at ${reached}, until ${until}`;
    }
    case "awaitingApproval": {
      const { crs, kinds, isEstimate } = deletions!;
      const names = Object.keys(kinds).join(", ");
      return `Revision ${target} would delete or recreate children of ${isEstimate ? "up to " : ""}${crs} CRs ` +
        `(${names}). Run ${command("approve")}, or set "rollout: {allowDeleting: [${names}]}"`;
    }
    case "halted":
      return `Revision ${target} is halted at ${reached}, because ${describeFailure(failure!)}. ` +
        `Mend the Katalog, or run ${command(report.undoneBy || target === report.stable ? "resume" : "undo")}`;
    case "complete":
      return `Revision ${target} is rolled out${held > 0 ? `, but for ${counted(held, "CR")} held back` : ""}`;
  }
}

export function describeFailure({ cr, child, cause, message }: Failure): string {
  const where = child && !message.includes(child) ? ` at ${child}` : "";
  return `${cr} ${cause === "stalled" ? "stalled" : "was not Ready in time"}${where}: ${message.replace(/\.$/, "")}`;
}
