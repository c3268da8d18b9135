// Finds the durations, times of day, days and schedules that a Katalog spells wrongly, when it loads.
import { UserError } from "../common/errors.ts";
import { isObject, type Json } from "../common/json.ts";
import { type Diagnostics, originWithin } from "../katalog/diagnostics.ts";
import { itemsAt, nodeAt, type Origin, type ScalarNode, type SourceNode, toJson } from "../katalog/source.ts";
import { type Call, type Template } from "../template/mod.ts";
import { recover } from "./errors.ts";
import { RenderBudget } from "./render-budget.ts";
import { daysIn, nextScheduled, readDay, readDuration, readTimeOfDay } from "./time.ts";
import { Timeline } from "./timeline.ts";

type Read = (value: Json) => unknown;

export function readScheduleText(schedule: Json): number {
  return nextScheduled(schedule, 0, new RenderBudget({ timeline: new Timeline(0) }));
}

const ARGUMENTS: Readonly<Record<string, readonly Read[]>> = {
  olderThan: [readDuration],
  timeInWindow: [readTimeOfDay, readTimeOfDay],
  nextCron: [readScheduleText],
};

function check(value: Json, read: Read, origin: Origin, diagnostics: Diagnostics): void {
  recover(
    () => read(value),
    UserError,
    ({ message }) => diagnostics.error(origin, `${message}, got ${JSON.stringify(value)}`),
  );
}

/** Checks a value unless it is a template. */
export function checkWritten(node: SourceNode | undefined, read: Read, diagnostics: Diagnostics): void {
  if (node && !(node.kind === "scalar" && node.text.includes("{{"))) {
    check(toJson(node), read, node.origin, diagnostics);
  }
}

/** For a condition, also one in `$when`, where the Katalog's shape doesn't look. */
export function checkTimeCondition(node: SourceNode, diagnostics: Diagnostics): void {
  checkWritten(nodeAt(node, "for"), readDuration, diagnostics);
  for (const key of ["after", "before"]) checkWritten(nodeAt(node, "time", key), readTimeOfDay, diagnostics);
  for (const days of ["in", "notIn"].flatMap((key) => itemsAt(node, "dayOfWeek", key))) {
    checkWritten(days, (written) => daysIn(written).map(readDay), diagnostics);
  }
}

export function checkTimeCalls({ tree }: Template, node: ScalarNode, diagnostics: Diagnostics): void {
  for (const { name, args } of [tree.body, ...tree.definitions.values()].flatMap(callsIn)) {
    for (const [index, read] of Object.hasOwn(ARGUMENTS, name) ? ARGUMENTS[name]!.entries() : []) {
      const arg = args[index];
      if (arg?.kind === "literal") check(arg.value, read, originWithin(node, arg.offset), diagnostics);
    }
  }
}

function callsIn(part: unknown): Call[] {
  if (Array.isArray(part)) return part.flatMap(callsIn);
  if (!isObject(part)) return [];
  return [...part.kind === "call" ? [part as unknown as Call] : [], ...Object.values(part).flatMap(callsIn)];
}
