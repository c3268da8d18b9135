// A CronJob's schedule and time zone, as the API server reads them.
import { parseDuration } from "../../common/duration.ts";
import { hasHole, HOLE } from "./draft.ts";
import { written } from "./formats.ts";
import type { Rule } from "./rules.ts";

interface Field {
  readonly name: string;
  readonly least: number;
  readonly most: number;
  readonly names?: readonly string[];
}

const FIELDS: readonly Field[] = [
  { name: "minute", least: 0, most: 59 },
  { name: "hour", least: 0, most: 23 },
  { name: "day of the month", least: 1, most: 31 },
  { name: "month", least: 1, most: 12, names: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { name: "day of the week", least: 0, most: 6, names: "sun mon tue wed thu fri sat".split(" ") },
];
const MACROS = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
const RANGE = /^(?:[*?](?:-[^/]*)?|(\+?\d+|[a-z]+)(?:-(\+?\d+|[a-z]+))?)(?:\/\+?0*[1-9]\d*)?$/;

function fits(text: string, { least, most, names = [] }: Field): boolean {
  return text.toLowerCase().split(",").filter(Boolean).every((range) => {
    const match = RANGE.exec(range);
    const [from = least, to = most] = [match?.[1], match?.[2]]
      .map((word) =>
        word === undefined ? undefined : names.includes(word) ? least + names.indexOf(word) : Number(word)
      );
    return match && least <= from && from <= to && to <= most;
  });
}

/** Kubernetes knows neither days nor years. */
function isGoDuration(text: string): boolean {
  return !/[dy]/.test(text) && parseDuration(text) !== undefined;
}

function problemOf(schedule: string): string | undefined {
  if (schedule.includes("TZ")) return 'the time zone belongs in "timeZone"';
  if (schedule.startsWith("@")) {
    const interval = /^@every [-+]?(.*)$/s.exec(schedule)?.[1];
    const isKnown = interval === undefined ? MACROS.includes(schedule) : isGoDuration(interval);
    return isKnown || hasHole(schedule) ? undefined : `use ${MACROS.join(", ")}, or @every with a duration such as 90m`;
  }
  const words = schedule.split(/[\s\x85]+/).filter(Boolean);
  const count = words.filter((word) => word !== HOLE).length;
  if (hasHole(schedule) ? count > FIELDS.length : count !== FIELDS.length) {
    return `it needs ${FIELDS.length} fields, and has ${count}`;
  }
  // A hole may hold any number of fields, so those before the first are counted from the start, and the rest from the end.
  const [first, last] = [words.findIndex(hasHole), words.findLastIndex(hasHole)];
  for (const [at, word] of words.entries()) {
    const isAfter = last >= 0 && at > last;
    if (first >= 0 && at >= first && !isAfter) continue;
    // What follows a hole may also be the interval of "@every".
    if (isAfter && at === words.length - 1 && isGoDuration(word)) continue;
    const field = FIELDS[isAfter ? at - words.length + FIELDS.length : at]!;
    if (!fits(word, field)) return `its ${field.name} is "${word}", and that goes from ${field.least} to ${field.most}`;
  }
  return undefined;
}

export const schedule: Rule = (part) => {
  const problem = part.isSet && problemOf(String(part.value));
  if (problem) part.refuse(`is not a valid schedule: ${problem}`);
};

/** Files of the zone database that `Intl` doesn't list. */
const ONLY_IN_GO = /^(posix\/|right\/|posixrules$|localtime$|Factory$)/;
/** `Intl` also takes offsets, any case, and abbreviations such as PST. */
const ONLY_IN_INTL = /^[^A-Z]|^(?!(CET|EET|EST|GMT|HST|MET|MST|PRC|ROC|ROK|UCT|UTC|WET)$)[A-Z]{3}$/;

function isTimeZone(timeZone: string): boolean {
  if (ONLY_IN_GO.test(timeZone)) return true;
  try {
    const known = new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
    return !ONLY_IN_INTL.test(timeZone) && (known === timeZone || known.toLowerCase() !== timeZone.toLowerCase());
  } catch (error) {
    if (error instanceof RangeError) return false;
    throw error;
  }
}

export const timeZone = written('a time zone such as "Europe/Berlin" or "UTC"', isTimeZone);
