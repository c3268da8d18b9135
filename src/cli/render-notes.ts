// What `ork render` says of a CR beside its children.
import { formatTime } from "../common/calendar.ts";
import type { Revision } from "../compile/revision.ts";
import type { Scope } from "../expression/evaluate.ts";
import { clockOf } from "../expression/time.ts";
import { standingIn } from "../metadata/ledger.ts";
import { isExpired } from "../reconcile/decide/expiry.ts";
import { outlookOf } from "../reconcile/operations/triggers.ts";
import { describeDue } from "../reconcile/operations/words.ts";
import { describeEvent, judgeEvents } from "../render/events.ts";
import { describeSeries, measure } from "../render/metrics.ts";
import type { Rendering } from "../render/render.ts";
import { FakeCluster, type Moment } from "../tools/test/fake-cluster.ts";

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

/** Which operations would start on first sight of the CR, and when the scheduled ones would. */
export function notesOnOperations(moment: Moment, rendering: Rendering): string[] {
  if (moment.revision.operations.length === 0) return [];
  const { ledger, due, faults } = outlookOf(new FakeCluster().factsOf(moment), rendering);
  if (faults[0]) throw faults[0];
  return moment.revision.operations.map(({ name, trigger }) => {
    const [starting, { schedule }] = [due.find(({ operation }) => operation.name === name), standingIn(ledger, name)];
    if (starting) return `It starts ${describeDue(starting)}`;
    const cause = schedule
      ? `at ${formatTime(schedule.next)}`
      : trigger && trigger.is !== "schedule"
      ? `when its "${trigger.is}" trigger fires`
      : "on request";
    return `The operation "${name}" next runs ${cause}`;
  });
}
