// What `ork render` says of a CR beside its children.
import { formatTime } from "../common/calendar.ts";
import type { Revision } from "../compile/revision.ts";
import type { Scope } from "../expression/evaluate.ts";
import { clockOf } from "../expression/time.ts";
import { isExpired } from "../reconcile/decide/expiry.ts";
import { describeEvent, judgeEvents } from "../render/events.ts";
import { describeSeries, measure } from "../render/metrics.ts";

/** For a CR that is seen for the first time. Throws if a metric or an Event can't be rendered. */
export function notesBeyondChildren(revision: Revision, scope: Scope): string[] {
  if (isExpired(revision, scope)) return ["Its deleteWhen holds, so it would be deleted"];
  const { timeline } = clockOf(scope.budget);
  const { metrics, events } = revision.signals;
  const [measured, judged] = [measure(metrics, scope), judgeEvents(events, scope, [])];
  const [fault] = [...measured.faults, ...judged.faults];
  if (fault) throw fault;
  return [
    ...measured.series.map((series) => `It has the metric ${describeSeries(series, timeline.now)}`),
    ...judged.turnedTrue.map((event) => `It gets ${describeEvent(event)}`),
    ...timeline.next === undefined ? [] : [`Time alone may next change this at ${formatTime(timeline.next)}`],
  ];
}
