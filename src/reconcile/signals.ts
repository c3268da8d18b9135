// Records a CR's declared Events, and hands its metrics to the controller.
import { UserError } from "../common/errors.ts";
import { jsonEqual } from "../common/json.ts";
import type { Scope } from "../expression/evaluate.ts";
import { judgeEvents, type NewEvent } from "../render/events.ts";
import { measure } from "../render/metrics.ts";
import { admit } from "./cr/admit.ts";
import { CutShort } from "./render-meter.ts";
import { isSilent, type Report } from "./report.ts";
import { type Run, withFacts } from "./run.ts";

/** For a report that has been published. The one that it returns has any failure to record the Events. */
export async function sendSignals(run: Run, report: Report): Promise<Report> {
  if (isSilent(report.error) || run.signal.aborted) return report;
  await exportMetrics(run, report);
  const scope = report.findings?.scope;
  if (!scope || run.writer.cr.metadata.deletionTimestamp) return report;
  return await recordEvents(run, scope).then(() => report, (error) => ({ ...report, error: report.error ?? error }));
}

/** The record is saved first, so that no restart or other replica repeats an Event. */
export async function recordEvents({ writer, records, reporter }: Run, scope: Scope): Promise<readonly NewEvent[]> {
  const before = records.record.events ?? [];
  const { holding, turnedTrue, faults } = judgeEvents(writer.revision.signals.events, scope, before);
  for (const { message } of faults) reporter.warn("EventFailed", message, { once: true });
  if (!jsonEqual(holding, before)) await records.save({ events: holding.length > 0 ? holding : undefined });
  for (const { type, reason, message } of turnedTrue) {
    // Without a record they seem new every time, so the recorder must tell.
    const once = records.isForbidden;
    if (type === "Warning") reporter.warn(reason, message, { once });
    else if (once) reporter.note(reason, message);
    else reporter.changed(reason, message);
  }
  return turnedTrue;
}

/** Replaces the CR's series. A paused CR has no `report`, and is only looked at. Never throws. */
export async function exportMetrics(run: Run, report?: Report): Promise<void> {
  const { writer, reporter, context: { onMeasured, log } } = run;
  const { metrics } = writer.revision.signals;
  try {
    const isRenderable = metrics.length > 0 && (!report?.stall || !!report.children);
    const scope = isRenderable ? report?.findings?.scope ?? await readOnlyScope(run) : undefined;
    const { series = [], faults = [] } = scope ? measure(metrics, scope, writer.mask) : {};
    for (const { message } of report ? faults : []) reporter.warn("MetricFailed", message, { once: true });
    onMeasured?.(writer.cr, series);
  } catch (error) {
    // The meter remembers that, and the CR gets its turn.
    if (error instanceof CutShort) return;
    // The CR's own state tells of a failure to watch, and values from before it would mislead.
    if (!(error instanceof UserError) && !isSilent(error) && !run.signal.aborted) {
      log.warn(`Cannot measure: ${writer.mask.text(String(error))}`, { object: run.key });
    }
    onMeasured?.(writer.cr, []);
  }
}

/** For a CR that the reconcile didn't render: one that is paused, only observed or being deleted, or whose hook failed. */
async function readOnlyScope(run: Run): Promise<Scope | undefined> {
  if (run.writer.revision.manages && run.records.isKept) await run.records.read();
  const admission = await admit(run);
  return await withFacts(run, ({ hook }) => admission.render(hook).rendering?.scope);
}
