// A rollout's status and history, as text.
import { formatAge } from "../../common/duration.ts";
import { counted, someOf } from "../../common/numbers.ts";
import { harmless } from "../../katalog/diagnostics.ts";
import type { Progress } from "../../metadata/rollout.ts";
import type { HistoryItem } from "../../tools/rollout/history.ts";
import type { Status } from "../../tools/rollout/status.ts";
import { table } from "../status/views.ts";

const BAR_WIDTH = 30;
const MOST_NAMED = 10;

export function statusLines(status: Status): string[] {
  if (status.phase === "notLoaded") return [harmless(status.message)];
  const { crd, revision, id, phase, message, failure, waitingFor, held, heldCrs = [], deletions } = status;
  const blocker = failure ?? waitingFor;
  const facts = [
    ...blocker ? [[failure ? "Stopped by:" : "Waiting for:", blocker.cr], ["Reason:", blocker.reason]] : [],
    ...blocker?.child ? [["Child:", blocker.child]] : [],
    ...held > 0 ? [["Held back:", someOf(heldCrs, Math.min(heldCrs.length, MOST_NAMED), held)]] : [],
  ];
  const lines = [
    `${crd}, revision ${revision} (${id})`,
    barOf(status),
    message,
    ...status.seen ? [] : ["The runtime has yet to look at it. If this lasts, check that one is running"],
    ...status.pausedByCommand && phase !== "paused" ? ['No wave starts until "ork rollout resume"'] : [],
  ];
  return [...lines.map(harmless), ...table(facts).map(indent), ...deletions ? deletionLines(deletions) : []];
}

/** `#` is ready, and `+` is updated but not ready. */
function barOf({ phase, total, updated, ready, wave, waves }: Progress): string {
  const cells = (count: number) => {
    if (phase === "complete") return BAR_WIDTH;
    // The first wave is one CR of many, and should show.
    return count > 0 ? Math.max(1, Math.floor(BAR_WIDTH * count / Math.max(total, count))) : 0;
  };
  const bar = "#".repeat(cells(ready)).padEnd(cells(updated), "+").padEnd(BAR_WIDTH, "-");
  const figures = [
    ...total > 0 ? [`${ready}/${total} ready`] : [],
    ...wave > 0 ? [`wave ${wave}/${waves}`] : [],
    wordsOf(phase),
  ];
  return `[${bar}] ${figures.join(", ")}`;
}

export function deletionLines({ kinds, children, isEstimate }: NonNullable<Progress["deletions"]>): string[] {
  const total = Object.values(kinds).reduce((sum, count) => sum + count, 0);
  const byKind = Object.entries(kinds).map(([kind, count]) => `${count} ${kind}`).join(", ");
  const rows = children.map(({ action, kind, name, cr }) => [action, kind, name, `of ${cr}`]);
  return [
    harmless(`${counted(total, "child", "children")} to delete or recreate (${byKind}):`),
    ...table(rows).map(indent),
    ...total > children.length ? [indent(`and ${total - children.length} more`)] : [],
    ...isEstimate ? [indent("Only these CRs could be tried. The others may lose as much")] : [],
  ];
}

export function historyLines(revisions: readonly HistoryItem[]): string[] {
  const now = new Date();
  const rows = revisions.map(({ number, id, entry, version, createdAt, outcome, crs, pinnable }) => [
    ...[number, id, entry, version ?? "-", formatAge(createdAt, now)],
    ...[wordsOf(outcome ?? "-"), crs ?? "?", pinnable ? "yes" : "no"],
  ]);
  return table([["REVISION", "ID", "ENTRY", "VERSION", "AGE", "OUTCOME", "CRS", "PINNABLE"], ...rows]);
}

function wordsOf(phase: string): string {
  return phase.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

function indent(line: string): string {
  return `  ${line}`;
}
