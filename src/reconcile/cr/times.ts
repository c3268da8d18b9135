import { jsonEqual } from "../../common/json.ts";
import { isSilent, type Report } from "../report.ts";
import type { Run } from "../run.ts";

/** Records when each condition with `for` began to hold. It comes last, since the status has such conditions too. */
export async function recordTimes({ records, world, writer, signal }: Run, report: Report): Promise<Report> {
  if (!records.isRead || isSilent(report.error) || signal.aborted || writer.cr.metadata.deletionTimestamp) {
    return report;
  }
  const since = world.timeline.heldSince(!!report.findings?.scope);
  if (jsonEqual(since, records.record.since)) return report;
  return await records.save({ since }).then(() => report, (error) => ({ ...report, error: report.error ?? error }));
}
