import { jsonEqual } from "../../common/json.ts";
import { Stall } from "../../expression/errors.ts";
import { isSilent, type Report } from "../report.ts";
import type { Run } from "../run.ts";
import { LACK } from "./record-keeper.ts";

/** Without a record, a `for` would begin anew at every reconcile, and silently never hold. */
export function requireTimes({ records, writer }: Run): void {
  if (!writer.revision.hasLasting || !records.isForbidden) return;
  throw new Stall("RecordForbidden", `A condition has "for", and the runtime can't record its start: ${LACK}`);
}

/** Records when each condition with `for` began to hold. It comes last, since the status has such conditions too. */
export async function recordTimes({ records, world, writer, signal }: Run, report: Report): Promise<Report> {
  if (!records.isRead || records.isForbidden || isSilent(report.error) || signal.aborted) return report;
  // Of a deleted CR, only a run that has yet to end waits for anything.
  if (writer.cr.metadata.deletionTimestamp && !records.record.operations?.run) return report;
  const since = world.timeline.heldSince(!!report.findings?.scope);
  if (jsonEqual(since, records.record.since)) return report;
  return await records.save({ since }).then(() => report, (error) => ({ ...report, error: report.error ?? error }));
}
