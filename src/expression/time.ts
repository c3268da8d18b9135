// The functions and conditions that depend on the time. Each tells the timeline when its answer next changes.
import {
  formatTime,
  MINUTE_MS,
  nextInSchedule,
  nextTimeOfDay,
  parseTime,
  timeOfDay,
  wallTimeAt,
} from "../common/calendar.ts";
import { parseDuration } from "../common/duration.ts";
import { UserError } from "../common/errors.ts";
import { asObject, type Json } from "../common/json.ts";
import { type Budget, DAYS, fixed, type Functions, readSchedule } from "../template/mod.ts";
import { RenderBudget } from "./render-budget.ts";

/** Asking for a zone's offset is slow. */
const STEPS_PER_LOOK = 100;
const LONGEST_TEXT = 64;

export function clockOf(budget: Budget): RenderBudget {
  if (!(budget instanceof RenderBudget)) throw new UserError("The time is not known here");
  return budget;
}

function short(value: Json | undefined): string {
  return typeof value === "string" && value.length <= LONGEST_TEXT ? value : "";
}

/** Undefined for a time that is missing. */
export function readTime(time: Json): number | undefined {
  if (time === null || time === "") return undefined;
  const instant = parseTime(short(time));
  if (instant === undefined) throw new UserError("Expected a time such as 2030-01-31T09:00:00Z");
  return instant;
}

export function readDuration(duration: Json | undefined): number {
  const ms = parseDuration(short(duration));
  if (ms === undefined) throw new UserError("Expected a duration such as 30s, 1h30m or 7d");
  return ms;
}

/** In minutes since midnight. */
export function readTimeOfDay(time: Json | undefined): number {
  const [, hours, minutes] = /^(\d\d?):([0-5]\d)$/.exec(short(time)) ?? [];
  const total = Number(hours) * 60 + Number(minutes);
  if (!(total <= 24 * 60)) throw new UserError('Expected a time of day such as "09:00" or "18:30"');
  return total % (24 * 60);
}

/** Sunday is 0. */
export function readDay(name: Json): number {
  const word = short(name).trim().toLowerCase();
  const day = DAYS.findIndex((day) => [day, day.slice(0, 3)].some((form) => form.toLowerCase() === word));
  if (day < 0) throw new UserError("Expected a day of the week such as Mon or Monday");
  return day;
}

function isInWindow(after: number, before: number, budget: Budget): boolean {
  const { timeline, timeZone } = clockOf(budget);
  if (after === before) return true;
  budget.step(4 * STEPS_PER_LOOK);
  const minutes = timeOfDay(wallTimeAt(timeZone, timeline.now).getTime()) / MINUTE_MS;
  const isOpen = after < before ? minutes >= after && minutes < before : minutes >= after || minutes < before;
  timeline.wakeAt(nextTimeOfDay(timeZone, timeline.now, isOpen ? before : after));
  return isOpen;
}

function today(budget: Budget): number {
  const { timeline, timeZone } = clockOf(budget);
  budget.step(4 * STEPS_PER_LOOK);
  timeline.wakeAt(nextTimeOfDay(timeZone, timeline.now, 0));
  return wallTimeAt(timeZone, timeline.now).getUTCDay();
}

function isWeekday(day: number): boolean {
  return day !== 0 && day !== 6;
}

/** The first time after `after` that the schedule names, in the entry's zone. */
export function nextScheduled(schedule: Json, after: number, budget: Budget): number {
  const interval = /^@every +(.*)$/.exec(short(schedule).trim())?.[1];
  if (interval !== undefined) return nextMultiple(readDuration(interval), after);
  const read = readSchedule(schedule, budget);
  budget.step(40 * STEPS_PER_LOOK);
  const next = nextInSchedule(read, clockOf(budget).timeZone, after);
  if (next === undefined) throw new UserError("The schedule names no day that exists");
  return next;
}

/** Counted from 1970, so that the answer is the same whenever it is asked. */
function nextMultiple(ms: number, after: number): number {
  if (ms < MINUTE_MS) throw new UserError('"@every" takes a duration of at least 1m');
  return (Math.floor(after / ms) + 1) * ms;
}

/** Their answers change with the time, and say when. */
export const TIME_FUNCTIONS: Functions = {
  olderThan: fixed(["string", "any"], (age, time, budget) => {
    budget.step(20);
    const [ms, instant] = [readDuration(age), readTime(time)];
    return instant !== undefined && clockOf(budget).timeline.hasReached(instant + ms);
  }),
  timeInWindow: fixed(
    ["string", "string"],
    (after, before, budget) => isInWindow(readTimeOfDay(after), readTimeOfDay(before), budget),
  ),
  weekday: fixed([], (budget) => isWeekday(today(budget))),
  nextCron: fixed(["present"], (schedule, budget) => {
    const { timeline } = clockOf(budget);
    const next = nextScheduled(schedule, timeline.now, budget);
    timeline.wakeAt(next);
    return formatTime(next);
  }),
  // It is allowed only where it is evaluated once, so it asks for no other look.
  now: fixed([], (budget) => (budget.step(20), formatTime(clockOf(budget).timeline.now))),
  // Nor does this: it is allowed only in a metric, which is worked out at each scrape.
  secondsSince: fixed(["any"], (time, budget) => {
    budget.step(20);
    const instant = readTime(time);
    return instant === undefined ? null : Math.floor((clockOf(budget).timeline.now - instant) / 1000);
  }),
};

export const unixTime = fixed(["any"], (time, budget) => {
  budget.step(20);
  const instant = readTime(time);
  return instant === undefined ? null : Math.floor(instant / 1000);
});

/** A list, or comma-separated text. */
export function daysIn(days: Json): Json[] {
  return Array.isArray(days) ? days : typeof days === "string" ? days.split(",") : [days];
}

/** The conditions that have no `field`, by their key. */
export const TIME_CONDITIONS = {
  time(window: Json, budget: Budget): boolean {
    const { after, before } = asObject(window);
    return isInWindow(readTimeOfDay(after || "00:00"), readTimeOfDay(before || "00:00"), budget);
  },
  dayOfWeek(wanted: Json, budget: Budget): boolean {
    const { weekday, weekend, in: among, notIn } = asObject(wanted);
    const day = today(budget);
    const has = (days: Json) => daysIn(days).map((name) => (budget.step(10), readDay(name))).includes(day);
    return (weekday ?? isWeekday(day)) === isWeekday(day) && (weekend ?? !isWeekday(day)) === !isWeekday(day) &&
      (!among || has(among)) && !(notIn && has(notIn));
  },
};
