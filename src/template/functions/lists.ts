import { UserError } from "../../common/errors.ts";
import { canonicalJson, type Json } from "../../common/json.ts";
import type { Budget } from "../budget.ts";
import { COPY, measure, payToSort, PRINT, SCAN } from "../costs.ts";
import { fixed, type Functions, variadic } from "../signature.ts";
import { compareText, printValue, truthOf } from "../values.ts";
import { joinPrinted } from "./built-ins.ts";

/** A key that is the same for equal values. */
function identity(value: Json, budget: Budget): string {
  budget.step(14);
  measure(value, budget, { ...PRINT, character: SCAN });
  return canonicalJson(value);
}

function without(list: readonly Json[], unwanted: readonly Json[], budget: Budget): Json[] {
  const identities = new Set(unwanted.map((value) => identity(value, budget)));
  return list.filter((item) => !identities.has(identity(item, budget)));
}

function has(item: Json, list: readonly Json[], budget: Budget): boolean {
  if (typeof item === "object") return without(list, [item], budget).length < list.length;
  budget.step(typeof item === "string" ? list.length * item.length * COPY / 4 : 0);
  return list.includes(item);
}

function concat(lists: (readonly Json[])[], budget: Budget): Json[] {
  budget.step(lists.reduce((sum, list) => sum + list.length, 0) / 4);
  const all: Json[] = [];
  for (const list of lists) for (const item of list) all.push(item);
  return all;
}

function compact(list: readonly Json[], budget: Budget): Json[] {
  budget.step(list.length);
  return list.filter((item) => truthOf(item, budget));
}

function toStrings(value: Json, budget: Budget): string[] {
  return (Array.isArray(value) ? value : [value]).map((item) => {
    budget.step();
    if (item === null) throw new UserError('The list has a nil item: drop it with "compact", or give it a "default"');
    return printValue(item, budget);
  });
}

function sortAlpha(list: Json, budget: Budget): string[] {
  const texts = toStrings(list ?? [], budget);
  payToSort(texts, budget);
  return texts.sort(compareText);
}

function sequence(start: number, stop: number, stride: number, budget: Budget): number[] {
  const length = stride === 0 ? 0 : Math.max(0, Math.ceil((stop - start) / stride));
  budget.step(4 + 1.5 * length);
  return Array.from({ length }, (_, index) => start + index * stride);
}

function chunk(size: number, list: readonly Json[], budget: Budget): Json[] {
  if (size < 1) throw new UserError("The chunk size must be at least 1");
  budget.step(4 + 3 * list.length / size);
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
  append: fixed(["list", "any"], (list, item) => list.toSpliced(list.length, 0, item)),
  prepend: fixed(["list", "any"], (list, item) => list.toSpliced(0, 0, item)),
  concat: variadic([], "list", concat),
  reverse: fixed(["list"], (list) => list.toReversed()),
  compact: fixed(["list"], compact),
  uniq: fixed(["list"], (list, budget) => [...new Map(list.map((item) => [identity(item, budget), item])).values()]),
  without: variadic(["list"], "any", without),
  has: fixed(["any", "list"], has),
  chunk: fixed(["count", "list"], chunk),
  toStrings: fixed(["present"], toStrings),
  sortAlpha: fixed(["deep"], sortAlpha),
  join: fixed(
    ["string", "present"],
    (separator, list, budget) => joinPrinted(toStrings(list, budget), separator, budget),
  ),
};
