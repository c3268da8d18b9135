// What work on data costs, in steps. `scripts/bench/functions.ts` shows whether a price is right.
import { Buffer } from "node:buffer";
import type { Json, JsonObject } from "../common/json.ts";
import { type Budget, checkSize } from "./budget.ts";
import { TemplateError } from "./errors.ts";

export const MAX_VALUE_DEPTH = 200;

/** For each character that the engine copies or compares in bulk. */
export const COPY = 1 / 64;
/** For each character or list item that a loop, a search or a simple regular expression looks at. */
export const SCAN = 1 / 8;

/** Lists a map's keys and charges for it, since V8 sorts a large map's keys each time. */
export function keysOf(map: JsonObject, budget: Budget | undefined, passes = 1): string[] {
  const keys = Object.keys(map);
  // Keys that are numbers come first, and each is made into a string anew.
  const forEach = Math.log2(keys.length + 1) / 4 + (keys[0]! < ":" ? 2.5 : 0.5);
  budget?.step(passes * (1 + keys.length * forEach));
  return keys;
}

export function payToSort(texts: readonly string[], budget: Budget): void {
  const characters = texts.reduce((sum, text) => sum + text.length, 0);
  budget.step(Math.log2(texts.length + 1) * (texts.length + characters / 16));
}

/** The price of one pass over a whole value. */
export interface Pass {
  readonly item: number;
  readonly character: number;
  /** It writes the value as text: keys are sorted, and each level copies the text of those below. */
  readonly writes: boolean;
}

const WALK: Pass = { item: 1, character: COPY, writes: false };
export const PRINT: Pass = { item: 3, character: 2 * COPY, writes: true };

/**
 * Roughly the size of `value` as JSON. Shared parts let a few steps build a value that is vast when written out,
 * so this pays as it goes and gives up at the limit, and anything that walks a whole value calls it first.
 */
export function measure(value: Json, budget?: Budget, pass = WALK): number {
  let bytes = 0;
  function visit(item: Json | undefined, depth: number): void {
    if (typeof item === "string") {
      budget?.step(item.length * (pass.character + (pass.writes ? depth * COPY / 2 : 0)));
      bytes += Buffer.byteLength(item) + 2;
    } else if (typeof item !== "object" || item === null) {
      const { length } = `${item}`;
      budget?.step(length * pass.item / 6);
      bytes += length + 1;
    } else if (depth >= MAX_VALUE_DEPTH) {
      throw new TemplateError(`A value nests deeper than the limit of ${MAX_VALUE_DEPTH} levels`);
    } else if (Array.isArray(item)) {
      budget?.step((item.length + 1) * pass.item);
      bytes += 2;
      for (const child of item) visit(child, depth + 1);
    } else {
      const keys = keysOf(item, budget, pass.writes ? 3 : 1.5);
      budget?.step((keys.length + 1) * pass.item * 1.5);
      if (budget && pass.writes) payToSort(keys, budget);
      bytes += 2;
      for (const key of keys) {
        visit(key, depth);
        visit(item[key], depth + 1);
      }
    }
    checkSize(bytes);
  }
  visit(value, 0);
  return bytes;
}
