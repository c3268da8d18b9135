// Partial matching, and how a mismatch is shown.
import { structuredPatch } from "diff";
import { entriesOf, getKey, getPath, isObject, type Json, jsonEqual } from "../../common/json.ts";
import { toYamlText } from "../../common/yaml.ts";
import type { Origin } from "../../katalog/source.ts";

/** The part of `actual` that `expected` speaks of. It equals `expected` exactly if the two match. */
export function project(expected: Json, actual: Json | undefined): Json | undefined {
  if (expected === null) return actual ?? null;
  if (isObject(expected) && isObject(actual)) {
    return Object.fromEntries(
      entriesOf(expected).flatMap(([key, item]) => {
        const part = project(item, getKey(actual, key));
        return part === undefined ? [] : [[key, part]];
      }),
    );
  }
  if (!Array.isArray(expected) || !Array.isArray(actual) || expected.length === 0 || !expected.every(isObject)) {
    return actual;
  }
  const partners = pairUp(expected, actual, matches);
  const spare = actual.filter((_, index) => !partners.includes(index));
  return expected.flatMap((item, index) => {
    if (partners[index] !== undefined) return [item];
    const other = closest(item, spare);
    return other === undefined ? [] : [project(item, spare.splice(spare.indexOf(other), 1)[0])!];
  });
}

export function matches(expected: Json, actual: Json | undefined): boolean {
  return jsonEqual(expected, project(expected, actual));
}

/** For as many of `wanted` as possible, the index of a candidate of its own that fits it. */
export function pairUp<W, C>(
  wanted: readonly W[],
  candidates: readonly C[],
  fits: (item: W, candidate: C) => boolean,
): (number | undefined)[] {
  const options = wanted.map((item) => candidates.flatMap((candidate, index) => fits(item, candidate) ? [index] : []));
  const holders = new Map<number, number>();
  // A loose item may have taken the only candidate that fits a stricter one, and then has to move.
  function place(item: number, tried: Set<number>): boolean {
    return options[item]!.some((candidate) => {
      if (tried.has(candidate)) return false;
      tried.add(candidate);
      const holder = holders.get(candidate);
      if (holder !== undefined && !place(holder, tried)) return false;
      holders.set(candidate, item);
      return true;
    });
  }
  wanted.forEach((_, item) => place(item, new Set()));
  const partners = new Map([...holders].map(([candidate, item]) => [item, candidate]));
  return wanted.map((_, item) => partners.get(item));
}

/** The candidate that a failed expectation most likely meant. */
export function closest<T extends Json>(expected: Json, candidates: readonly T[]): T | undefined {
  const scores = candidates.map((candidate) => likeness(expected, candidate));
  return candidates[scores.indexOf(Math.max(...scores))];
}

function likeness(expected: Json, actual: Json | undefined): number {
  if (!isObject(expected)) return Number(matches(expected, actual));
  const weightOf = (key: string) => key === "name" || key === "type" ? 100 : 1;
  return entriesOf(expected).reduce((sum, [key, item]) => sum + weightOf(key) * likeness(item, getKey(actual, key)), 0);
}

/** The path in `expected` of the first value that `actual` doesn't share. */
export function firstDifference(expected: Json, actual: Json | undefined): string[] {
  if (typeof expected !== "object" || expected === null || typeof actual !== "object") return [];
  const found = Object.entries(expected).find(([key, item]) => !jsonEqual(item, getPath(actual, [key])));
  return found ? [found[0], ...firstDifference(found[1]!, getPath(actual, [found[0]]))] : [];
}

/** The two as YAML, with `-` before what was expected and `+` before what was found. */
export function diffOf(expected: Json, actual: Json | undefined, options: { sortKeys?: boolean } = {}): string {
  const [before, after] = [expected, actual].map((value) => value === undefined ? "" : toYamlText(value, options));
  const { hunks } = structuredPatch("", "", before!, after!, "", "", { context: 6 });
  const parts = hunks.map(({ lines }) => lines.map((line) => `${line[0]} ${line.slice(1)}`).join("\n"));
  return `- expected\n+ actual\n\n${parts.join("\n  …\n")}`;
}

export interface Failure {
  readonly message: string;
  readonly origin?: Origin;
  readonly hint?: string;
  readonly diff?: string;
}
