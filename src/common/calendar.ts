// Wall clocks and schedules in a time zone. Instants are milliseconds since 1970. A wall time is the instant at which a
// clock in UTC would show the same.
import { RecentMap } from "./recent-map.ts";

export const MINUTE_MS = 60_000;
export const DAY_MS = 24 * 60 * MINUTE_MS;
/** The 29th of February can be eight years away. */
const MOST_DAYS_AHEAD = 8 * 366;

export interface Schedule {
  /** Ascending, in minutes since midnight. */
  readonly times: readonly number[];
  /** The hour is a wildcard, so the schedule is a rhythm, and not a time of day. */
  readonly isRhythm: boolean;
  isOn(day: Date): boolean;
}

/** RFC 3339 in UTC and whole seconds, as Kubernetes writes it. */
export function formatTime(instant: number): string {
  return new Date(instant).toISOString().replace(/\.\d+Z$/, "Z");
}

const RFC_3339 = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/i;

/** Undefined unless the text is a time in RFC 3339. */
export function parseTime(text: string): number | undefined {
  const [, day] = RFC_3339.exec(text) ?? [];
  const instant = Date.parse(text);
  // `Date.parse` takes the 31st of February for a day in March.
  return day && !Number.isNaN(instant) && formatTime(Date.parse(day)).startsWith(day) ? instant : undefined;
}

/** The milliseconds since midnight, also before 1970. */
export function timeOfDay(wallTime: number): number {
  return (wallTime % DAY_MS + DAY_MS) % DAY_MS;
}

const formats = new RecentMap<Intl.DateTimeFormat>(100);

/** Throws a `RangeError` for a zone that isn't known. */
export function offsetAt(timeZone: string, instant: number): number {
  if (timeZone === "UTC") return 0;
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  formats.set(timeZone, format);
  const [, sign = "+", hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(instant)) ?? [];
  return (sign === "+" ? 1 : -1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
}

/** When the clocks jump, after `from` and no later than `to`. They do so at most once in a day. */
function jumpBetween(timeZone: string, from: number, to: number): number | undefined {
  const offset = offsetAt(timeZone, from);
  if (offsetAt(timeZone, to) === offset) return undefined;
  let [early, late] = [Math.floor(from / MINUTE_MS), Math.floor(to / MINUTE_MS)];
  while (late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if (offsetAt(timeZone, middle * MINUTE_MS) === offset) early = middle;
    else late = middle;
  }
  return late * MINUTE_MS;
}

export function wallTimeAt(timeZone: string, instant: number): Date {
  return new Date(instant + offsetAt(timeZone, instant));
}

/** When the clock next shows this many minutes past midnight, or jumps, if that comes first. */
export function nextTimeOfDay(timeZone: string, after: number, minutes: number): number {
  const waitMs = timeOfDay(minutes * MINUTE_MS - wallTimeAt(timeZone, after).getTime()) || DAY_MS;
  return jumpBetween(timeZone, after, after + waitMs) ?? after + waitMs;
}

function firstWallTime({ times, isOn }: Schedule, from: number): number | undefined {
  const today = from - timeOfDay(from);
  for (let day = today; day < today + MOST_DAYS_AHEAD * DAY_MS; day += DAY_MS) {
    const time = isOn(new Date(day)) ? times.find((minutes) => day + minutes * MINUTE_MS >= from) : undefined;
    if (time !== undefined) return day + time * MINUTE_MS;
  }
  return undefined;
}

/** Undefined for a schedule that names no day that exists. */
export function nextInSchedule(schedule: Schedule, timeZone: string, after: number): number | undefined {
  for (let from = after + 1, known = after;;) {
    const offset = offsetAt(timeZone, known);
    const wall = firstWallTime(schedule, from + offset);
    if (wall === undefined) return undefined;
    const instant = wall - offset;
    const horizon = Math.min(instant, known + DAY_MS);
    const jump = jumpBetween(timeZone, known, horizon);
    if (jump !== undefined) {
      if (!schedule.isRhythm && wall < jump + offsetAt(timeZone, jump)) return jump;
      from = known = jump;
    } else if (instant > horizon) {
      // Nothing is due in between, and no jump moves a time by as much as a day.
      from = known = Math.max(horizon, instant - 2 * DAY_MS);
    } else if (schedule.isRhythm || !isRepeated(timeZone, instant)) return instant;
    else [from, known] = [instant + 1, instant];
  }
}

/** Whether the clock has shown the same already, before it was put back. */
function isRepeated(timeZone: string, instant: number): boolean {
  const earlier = offsetAt(timeZone, instant - DAY_MS);
  const setBackMs = earlier - offsetAt(timeZone, instant);
  return setBackMs > 0 && offsetAt(timeZone, instant - setBackMs) === earlier;
}
