import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { DAY_MS, formatTime, MINUTE_MS, parseTime } from "../../src/common/calendar.ts";
import { compileKatalogTemplate } from "../../src/expression/functions.ts";
import { RenderBudget } from "../../src/expression/render-budget.ts";
import { Timeline } from "../../src/expression/timeline.ts";
import { fuzz } from "../fuzz/support.ts";

/** A template's value at a time, and when it asks to be looked at again. */
function ask(source, zone, now) {
  const timeline = new Timeline(now);
  const value = compileKatalogTemplate(`{{ ${source} }}`).value({}, new RenderBudget({ timeline }, zone));
  return { value, next: timeline.next };
}

/** Each time from `start` at which the value changes, as found by following the timer alone. */
function changes(source, zone, start, count) {
  const found = [];
  for (let last = ask(source, zone, Date.parse(start)); found.length < count;) {
    const now = last.next;
    const next = ask(source, zone, now);
    if (next.value !== last.value) found.push(formatTime(now).slice(5, 16));
    last = next;
  }
  return found.join(" ");
}

// In 2030, Berlin skips 02:00 to 03:00 on 31 March at 01:00 UTC, and repeats it on 27 October from 01:00 UTC.
const [SPRING, AUTUMN] = ["2030-03-30T12:00:00Z", "2030-10-26T12:00:00Z"];

describe("across daylight saving", () => {
  for (
    const [source, start, expected, zone = "Europe/Berlin"] of [
      ['nextCron "30 2 * * *"', SPRING, "03-31T01:00 04-01T00:30"],
      ['nextCron "0,30 2,3 * * *"', SPRING, "03-31T01:00 03-31T01:30 04-01T00:00"],
      ['nextCron "30 2 * * *"', AUTUMN, "10-27T00:30 10-28T01:30"],
      ['nextCron "30 * * * *"', "2030-10-27T00:00:00Z", "10-27T00:30 10-27T01:30 10-27T02:30"],
      ['nextCron "@every 90m"', "2030-10-27T00:00:00Z", "10-27T01:30 10-27T03:00"],
      ['nextCron "0 9 * * 1"', "2030-03-20T00:00:00Z", "03-25T08:00 04-01T07:00"],
      ['nextCron "0 0 29 2 *"', SPRING, "02-28T23:00"],
      ['timeInWindow "02:00" "03:00"', SPRING, "04-01T00:00 04-01T01:00"],
      ['timeInWindow "01:30" "02:30"', SPRING, "03-31T00:30 03-31T01:00"],
      ['timeInWindow "02:15" "02:45"', AUTUMN, "10-27T00:15 10-27T00:45 10-27T01:15 10-27T01:45"],
      ['timeInWindow "22:00" "06:00"', AUTUMN, "10-26T20:00 10-27T05:00"],
      ["weekday", SPRING, "03-31T22:00 04-05T22:00"],
      ["weekday", "1969-12-26T12:00:00Z", "12-27T00:00 12-29T00:00", "UTC"],
    ]
  ) {
    it(`${source} after ${start} changes at ${expected}`, () => {
      assert.equal(changes(source, zone, start, expected.split(" ").length), expected);
    });
  }
});

/** With a jump at midnight, one of half an hour, and an offset of three quarters. Each comes with a day that has one. */
const JUMPS = [
  ["Europe/Berlin", "2030-03-31"],
  ["Europe/Berlin", "2030-10-27"],
  ["America/New_York", "2030-11-03"],
  ["America/Havana", "2024-03-10"],
  ["America/Santiago", "2024-04-07"],
  ["Australia/Lord_Howe", "2024-04-07"],
  ["Australia/Lord_Howe", "2024-10-06"],
  ["Pacific/Chatham", "2024-09-29"],
];
const QUARTER_MS = 15 * MINUTE_MS;

/** What Intl says the clock shows, at each quarter of an hour in the days around a jump. */
const CLOCKS = JUMPS.map(([zone, day]) => {
  const format = new Intl.DateTimeFormat("sv", { timeZone: zone, dateStyle: "short", timeStyle: "short" });
  const ticks = Array.from({ length: 6 * 96 }, (_, index) => {
    const instant = Date.parse(day) - 2 * DAY_MS + index * QUARTER_MS;
    const text = format.format(instant);
    return { instant, wall: Date.parse(`${text.replace(" ", "T")}Z`), time: text.slice(11) };
  });
  return { zone, ticks };
});

const moment = fc.record({ clock: fc.nat(CLOCKS.length - 1), tick: fc.nat(3 * 96), lateMs: fc.nat(QUARTER_MS - 1) })
  .map(({ clock, tick, lateMs }) => ({ clock, tick, now: CLOCKS[clock].ticks[tick].instant + lateMs }));
/** Most jumps are in the small hours. */
const timeOfDay = fc.oneof(fc.nat(16), fc.nat(95)).map((quarter) => formatTime(quarter * QUARTER_MS).slice(11, 16));

describe("against the clock that Intl shows", () => {
  it("a window is open when it says, and its answer never changes before its timer", () =>
    fuzz(400, fc.tuple(moment, timeOfDay, timeOfDay), ([{ clock, tick, now }, after, before]) => {
      fc.pre(after !== before);
      const { zone, ticks } = CLOCKS[clock];
      const isOpen = ({ time }) => after < before ? time >= after && time < before : time >= after || time < before;
      const { value, next } = ask(`timeInWindow "${after}" "${before}"`, zone, now);
      assert.equal(value, isOpen(ticks[tick]));
      const change = ticks.slice(tick).find((later) => isOpen(later) !== value);
      const jump = ticks.find(({ wall }, at) => at > tick && wall - ticks[at - 1].wall !== QUARTER_MS);
      assert.equal(next, Math.min(change.instant, jump?.instant ?? Infinity));
    }));

  it("a daily schedule fires when the clock first reaches or passes its time", () =>
    fuzz(400, fc.tuple(moment, timeOfDay), ([{ clock, tick, now }, time]) => {
      const { zone, ticks } = CLOCKS[clock];
      const [hour, minute] = time.split(":").map(Number);
      const daysReached = ({ wall }) => Math.floor((wall - (hour * 60 + minute) * MINUTE_MS) / DAY_MS);
      const reached = Math.max(...ticks.slice(0, tick + 1).map(daysReached));
      const { instant } = ticks.find((later) => daysReached(later) > reached);
      assert.deepEqual(ask(`nextCron "${minute} ${hour} * * *"`, zone, now), {
        value: formatTime(instant),
        next: instant,
      });
    }));

  it("an hourly schedule fires whenever the clock shows its minute", () =>
    fuzz(200, fc.tuple(moment, fc.constantFrom("00", "15", "30", "45")), ([{ clock, tick, now }, minute]) => {
      const { zone, ticks } = CLOCKS[clock];
      const { instant } = ticks.slice(tick + 1).find(({ time }) => time.endsWith(minute));
      assert.equal(ask(`nextCron "${minute} * * * *"`, zone, now).next, instant);
    }));
});

it("a time is read only if it exists", () => {
  assert.equal(parseTime("2032-02-29T01:00:00.5+01:00"), Date.UTC(2032, 1, 29, 0, 0, 0, 500));
  for (const text of ["2030-02-29T00:00:00Z", "2030-13-01T00:00:00Z", "2030-01-01T25:00:00Z", "2030-01-01", "May 1"]) {
    assert.equal(parseTime(text), undefined, text);
  }
});
