import { UserError } from "../../common/errors.ts";
import { canonicalJson, type Json } from "../../common/json.ts";
import { type Budget, measure } from "../budget.ts";
import { fixed, type Functions, variadic } from "../signature.ts";
import { compareText, printValue, truthOf } from "../values.ts";
import { joinPrinted } from "./built-ins.ts";

/** A text that equal values share. */
function identity(value: Json, budget: Budget): string {
  measure(value, budget);
  return canonicalJson(value);
}

function without(list: readonly Json[], unwanted: readonly Json[], budget: Budget): Json[] {
  const identities = new Set(unwanted.map((value) => identity(value, budget)));
  return list.filter((item) => !identities.has(identity(item, budget)));
}

function toStrings(value: Json): string[] {
  return (Array.isArray(value) ? value : [value]).map((item) => {
    if (item === null) throw new UserError('The list has a nil item: drop it with "compact", or give it a "default"');
    return printValue(item);
  });
}

function sequence(start: number, stop: number, stride: number, budget: Budget): number[] {
  const length = stride === 0 ? 0 : Math.max(0, Math.ceil((stop - start) / stride));
  budget.step(length);
  return Array.from({ length }, (_, index) => start + index * stride);
}

function chunk(size: number, list: readonly Json[]): Json[] {
  if (size < 1) throw new UserError("The chunk size must be at least 1");
  return Array.from({ length: Math.ceil(list.length / size) }, (_, at) => list.slice(at * size, (at + 1) * size));
}

export const LISTS: Functions = {
  list: variadic([], "any", (items) => items),
  until: fixed(["count"], (count, budget) => sequence(0, count, count < 0 ? -1 : 1, budget)),
  untilStep: fixed(["count", "count", "count"], sequence),
  first: fixed(["list"], (list) => list[0]),
  last: fixed(["list"], (list) => list.at(-1)),
  rest: fixed(["list"], (list) => list.slice(1)),
  initial: fixed(["list"], (list) => list.slice(0, -1)),
  append: fixed(["list", "any"], (list, item) => [...list, item]),
  prepend: fixed(["list", "any"], (list, item) => [item, ...list]),
  concat: variadic([], "list", (lists) => lists.flatMap((list) => list)),
  reverse: fixed(["list"], (list) => list.toReversed()),
  compact: fixed(["list"], (list, budget) => list.filter((item) => truthOf(item, budget))),
  uniq: fixed(["list"], (list, budget) => [...new Map(list.map((item) => [identity(item, budget), item])).values()]),
  without: variadic(["list"], "any", without),
  has: fixed(["any", "list"], (item, list, budget) => without(list, [item], budget).length < list.length),
  chunk: fixed(["count", "list"], chunk),
  toStrings: fixed(["present"], toStrings),
  sortAlpha: fixed(["deep"], (list) => toStrings(list ?? []).sort(compareText)),
  join: fixed(["string", "present"], (separator, list) => joinPrinted(toStrings(list), separator)),
};
