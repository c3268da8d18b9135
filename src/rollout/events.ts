// What is worth telling of a step, in Events and in the log.
import { counted } from "../common/numbers.ts";
import type { RecordedEvent } from "../engine/event-recorder.ts";
import type { RolloutState } from "../metadata/rollout.ts";
import { describeFailure, reportOf } from "./report.ts";

export interface News extends Pick<RecordedEvent, "type" | "reason" | "note"> {
  /** The key of the CR that it concerns most, which gets the Event too. The note names no other. */
  readonly cr?: string;
}

export function newsOf(before: RolloutState | undefined, after: RolloutState): News[] {
  if (!before) return [];
  const [was, is] = [reportOf(before), reportOf(after)];
  const { phase, revision, target, id, failure, deletions, message, wave, waves, updated, total } = is;
  const isEntered = (wanted: typeof phase) => phase === wanted && (was.phase !== phase || was.target !== target);
  const news: (News | false | undefined)[] = [
    before.newest !== id &&
    { type: "Normal", reason: "RolloutStarted", note: `The Katalog's revision is now ${revision} (${id})` },
    after.undo?.failure && !before.undo && {
      type: "Warning",
      reason: "RolloutUndone",
      note: `Revision ${revision} is being undone, because ${describeFailure(after.undo.failure)}`,
      cr: after.undo.failure.cr,
    },
    isEntered("halted") && { type: "Warning", reason: "RolloutHalted", note: message, cr: failure?.cr },
    isEntered("awaitingApproval") &&
    { type: "Warning", reason: "RolloutAwaitingApproval", note: message, cr: deletions?.children[0]?.cr },
    after.attempt && after.attempt.waveStartedAt !== before.attempt?.waveStartedAt && {
      type: "Normal",
      reason: "RolloutWave",
      note: `Wave ${wave} of ${waves} takes revision ${target} to ${updated} of ${counted(total, "CR")}`,
    },
    phase === "complete" && (before.stable !== after.stable || !!before.attempt) &&
    { type: "Normal", reason: "RolloutComplete", note: message },
  ];
  return news.filter((one) => !!one);
}
