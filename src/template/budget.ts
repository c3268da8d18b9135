import { Buffer } from "node:buffer";
import type { Json } from "../common/json.ts";
import { TemplateError } from "./errors.ts";

const MAX_STEPS = 1_000_000;
const MAX_BYTES = 3 * 1024 * 1024;
const MAX_VALUE_DEPTH = 200;
export const BYTES_PER_STEP = 64;
export const ITEMS_PER_STEP = 4;

/** Hears of each cost before it is incurred. What it throws ends the render, and is no fault of the template. */
export type Meter = (steps: number) => void;

/** What one render may spend, over all of its templates. */
export class Budget {
  readonly #meter: Meter | undefined;
  #steps = 0;
  #bytes = 0;

  constructor(meter?: Meter) {
    this.#meter = meter;
  }

  step(count = 1): void {
    this.#steps += count;
    if (this.#steps > MAX_STEPS) throw new TemplateError("Rendering takes more than the limit of 1,000,000 steps");
    this.#meter?.(count);
  }

  output(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > MAX_BYTES) throw new TemplateError("Rendering gives more than the limit of 3 MiB of output");
  }
}

/** Refuses a value too large ever to be output. Call it before building the value. */
export function checkSize(bytes: number): void {
  if (bytes > MAX_BYTES) throw new TemplateError("A value grows past the limit of 3 MiB");
}

/**
 * Roughly the size of `value` as JSON. Shared parts let a few steps build a value that is vast when written out,
 * so this gives up at the limit, and anything that walks a whole value calls it first.
 */
export function measure(value: Json, budget?: Budget): number {
  let bytes = 0;
  let items = 0;
  function visit(item: Json | undefined, depth: number): void {
    items++;
    if (typeof item === "string") bytes += Buffer.byteLength(item) + 2;
    else if (typeof item !== "object" || item === null) bytes += `${item}`.length + 1;
    else if (depth >= MAX_VALUE_DEPTH) {
      throw new TemplateError(`A value nests deeper than the limit of ${MAX_VALUE_DEPTH} levels`);
    } else {
      bytes += 2;
      if (Array.isArray(item)) item.forEach((child) => visit(child, depth + 1));
      else {
        for (const key of Object.keys(item)) {
          visit(key, depth);
          visit(item[key], depth + 1);
        }
      }
    }
    checkSize(bytes);
  }
  visit(value, 0);
  budget?.step(items / ITEMS_PER_STEP + bytes / BYTES_PER_STEP);
  return bytes;
}
