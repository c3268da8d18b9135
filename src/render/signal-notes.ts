import type { Signals } from "../compile/signals.ts";
import type { Scope } from "../expression/evaluate.ts";
import { describeEvent, judgeEvents } from "./events.ts";
import { describeSeries, measure } from "./metrics.ts";

/** The series and Events of a CR that is seen for the first time, in words. Throws if one can't be rendered. */
export function notesOnSignals({ metrics, events }: Signals, scope: Scope, now: number): string[] {
  const [measured, judged] = [measure(metrics, scope), judgeEvents(events, scope, [])];
  const [fault] = [...measured.faults, ...judged.faults];
  if (fault) throw fault;
  return [
    ...measured.series.map((series) => `It has the metric ${describeSeries(series, now)}`),
    ...judged.turnedTrue.map((event) => `It gets ${describeEvent(event)}`),
  ];
}
