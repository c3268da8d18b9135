import type { Schedule } from "../../common/calendar.ts";
import { UserError } from "../../common/errors.ts";
import { getKey, isObject, type Json, type JsonObject } from "../../common/json.ts";
import { nearest } from "../../common/suggest.ts";
import type { Budget } from "../budget.ts";
import { measure, type Pass } from "../costs.ts";
import { fixed, type Functions, type TemplateFunction } from "../signature.ts";
import { typeName } from "../values.ts";

const MONTHS = "January February March April May June July August September October November December".split(" ");
export const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

interface Field {
  readonly key: string;
  readonly min: number;
  readonly max: number;
  readonly names?: readonly string[];
}

const MONTH: Field = { key: "month", min: 1, max: 12, names: MONTHS };
const DAY_OF_WEEK: Field = { key: "dayOfWeek", min: 0, max: 7, names: [...DAYS, "Sunday"] };
const FIELDS: readonly Field[] = [
  { key: "minute", min: 0, max: 59 },
  { key: "hour", min: 0, max: 23 },
  { key: "dayOfMonth", min: 1, max: 31 },
  MONTH,
  DAY_OF_WEEK,
];
const KEYS = FIELDS.map(({ key }) => key);
const MACROS = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);

function numberOf(word: string, { min, names = [] }: Field): number {
  if (/^\d+$/.test(word)) return Number(word);
  return min + names.findIndex((name) => name.slice(0, 3).toLowerCase() === word.toLowerCase());
}

function isValid(text: string, field: Field): boolean {
  return text.split(",").every((part) => {
    const match = /^(?:[*?]|(\w+)(?:-(\w+))?)(?:\/0*[1-9]\d*)?$/.exec(part);
    const bounds = [match?.[1], match?.[2]].flatMap((word) => word === undefined ? [] : [numberOf(word, field)]);
    return match && bounds.every((bound, index) => bound >= (bounds[index - 1] ?? field.min) && bound <= field.max);
  });
}

function fieldsOfMap(schedule: JsonObject): string[] {
  // Ignoring a misspelt key would turn that field into "*", and run the job far too often.
  const stray = Object.keys(schedule).find((key) => !KEYS.includes(key));
  if (stray !== undefined) {
    const match = nearest(stray, KEYS);
    throw new UserError(`The schedule has an unknown key: use ${match ? `"${match}"` : KEYS.join(", ")}`);
  }
  return KEYS.map((key) => {
    const value = getKey(schedule, key) ?? "";
    if (typeof value === "object") throw new UserError(`The schedule's "${key}" is ${typeName(value)}`);
    return `${value}`.trim() || "*";
  });
}

/** The five fields of a schedule that is given as text or as a map. */
function fieldsOf(schedule: Json): string[] {
  if (typeof schedule !== "string" && !isObject(schedule)) {
    throw new UserError(`A schedule must be a string or a map, got ${typeName(schedule)}`);
  }
  const fields = isObject(schedule)
    ? fieldsOfMap(schedule)
    : (MACROS.get(schedule.trim()) ?? schedule).trim().split(/\s+/);
  if (fields.length !== FIELDS.length) throw new UserError(`A cron schedule needs 5 fields, got ${fields.length}`);
  const invalid = FIELDS.find((field, index) => !isValid(fields[index]!, field));
  if (!invalid) return fields;
  throw new UserError(`The schedule's "${invalid.key}" is not valid: its values are ${invalid.min} to ${invalid.max}`);
}

/** Kubernetes knows Sunday only as 0, so a range that ends in 7 becomes a list of its days. */
function withoutSeven(range: string): string {
  const match = /^(?:(\w+)-)?0*7(?:\/(\d+))?$/.exec(range);
  if (!match) return range;
  const [first, stride] = [numberOf(match[1] ?? "7", DAY_OF_WEEK), Number(match[2] ?? 1)];
  const days = [...DAY_OF_WEEK.names!.keys()].filter((day) => day >= first && (day - first) % stride === 0);
  return [...new Set(days.map((day) => day % 7))].join(",");
}

function textOf(schedule: Json): string {
  const fields = fieldsOf(schedule);
  return fields.with(-1, fields.at(-1)!.split(",").map(withoutSeven).join(",")).join(" ");
}

function describeValues(text: string, unit: string, field?: Field): string {
  const name = (word: string) => field?.names?.[numberOf(word, field) - field.min] ?? word;
  const parts = text.split(",").map((part) => {
    const [range = "", stride] = part.split("/");
    const span = range === "*" || range === "?" ? "" : range.split("-").map(name).join(" to ");
    if (stride === undefined) return span || `every ${unit}`;
    return `every ${Number(stride) === 1 ? unit : `${stride} ${unit}s`}${span && ` from ${span}`}`;
  });
  const list = parts.join(" and ");
  return field || list.startsWith("every") ? list : `${unit} ${list}`;
}

function describeTime(minute: string, hour: string): string {
  if (/^\d+$/.test(minute) && /^[\d,]+$/.test(hour)) {
    return `at ${hour.split(",").map((each) => `${each.padStart(2, "0")}:${minute.padStart(2, "0")}`).join(" and ")}`;
  }
  const [minutes, hours] = [describeValues(minute, "minute"), describeValues(hour, "hour")];
  if (!minutes.startsWith("every")) return `at ${minutes} of ${hours}`;
  return hour === "*" ? minutes : `${minutes} during ${hours}`;
}

function describe(schedule: Json): string {
  const [minute = "*", hour = "*", day = "*", month = "*", weekday = "*"] = fieldsOf(schedule)
    .map((text) => text === "?" ? "*" : text);
  const days = [
    ...day === "*" ? [] : [`${describeValues(day, "day")} of the month`],
    ...weekday === "*" ? [] : [describeValues(weekday, "day", DAY_OF_WEEK)],
  ];
  let text = describeTime(minute, hour);
  if (days.length > 0) text += ` on ${days.join(" or ")}`;
  else if (/^at \d/.test(text)) text += " every day";
  if (month !== "*") text += ` in ${describeValues(month, "month", MONTH)}`;
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The price of reading a schedule. It is high because every few characters can be a separate value. */
const READING: Pass = { item: 1, character: 12, writes: false };

function payToRead(schedule: Json, budget: Budget): void {
  budget.step(100);
  measure(schedule, budget, READING);
}

function ofSchedule(body: (schedule: Json) => Json): TemplateFunction {
  return fixed(["present"], (schedule, budget) => (payToRead(schedule, budget), body(schedule)));
}

/** The values that a valid field names, ascending. */
function valuesOf(text: string, field: Field): number[] {
  const values = new Set<number>();
  for (const part of text.split(",")) {
    const [range = "", stride] = part.split("/");
    const [first = field.min, last = stride || /[*?]/.test(range) ? field.max : first] = /[*?]/.test(range)
      ? []
      : range.split("-").map((word) => numberOf(word, field));
    for (let value = first; value <= last; value += Number(stride ?? 1)) values.add(value);
  }
  return [...values].sort((a, b) => a - b);
}

export function readSchedule(schedule: Json, budget: Budget): Schedule {
  payToRead(schedule, budget);
  const texts = textOf(schedule).split(" ");
  // Sunday is only 0 by now, so a stride must not reach 7.
  const [minutes, hours, days, months, weekdays] = FIELDS.map((field, at) =>
    valuesOf(texts[at]!, field === DAY_OF_WEEK ? { ...field, max: 6 } : field)
  ) as [number[], number[], number[], number[], number[]];
  // As in Kubernetes, a schedule that limits both kinds of day takes either.
  const takesEither = ![texts[2], texts[4]].some((text) => /(^|,)[*?](\/0*1)?(,|$)/.test(text!));
  return {
    times: hours.flatMap((hour) => minutes.map((minute) => hour * 60 + minute)),
    isRhythm: /^[*?]/.test(texts[1]!),
    isOn(day) {
      const matches = [days.includes(day.getUTCDate()), weekdays.includes(day.getUTCDay())];
      return months.includes(day.getUTCMonth() + 1) &&
        (takesEither ? matches.includes(true) : !matches.includes(false));
    },
  };
}

export const CRON: Functions = {
  cronToMap: ofSchedule((schedule) => Object.fromEntries(fieldsOf(schedule).map((text, at) => [KEYS[at], text]))),
  cronFromAny: ofSchedule(textOf),
  cronDescribe: ofSchedule(describe),
};
