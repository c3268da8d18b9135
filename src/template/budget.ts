import { TemplateError } from "./errors.ts";

const MAX_STEPS = 1_000_000;
const MAX_BYTES = 3 * 1024 * 1024;

/** Called with each cost before the work. What it throws ends the render, and is not a template error. */
export type Meter = (steps: number) => void;

/** What one render may spend, over all of its templates. A step is about the same CPU time, whatever spends it. */
export class Budget {
  readonly #meter: Meter | undefined;
  #steps = 0;
  #bytes = 0;
  #interruption: unknown;
  #results: Map<unknown, Map<string, unknown>> | undefined;

  constructor(meter?: Meter) {
    this.#meter = meter;
  }

  step(count = 1): void {
    this.#steps += count;
    if (!(this.#steps <= MAX_STEPS)) throw new TemplateError("Rendering takes more than the limit of 1,000,000 steps");
    try {
      this.#meter?.(count);
    } catch (error) {
      throw this.#interruption = error;
    }
  }

  output(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > MAX_BYTES) throw new TemplateError("Rendering gives more than the limit of 3 MiB of output");
  }

  /** Whether the meter threw this, in which case a `catch` must pass it on as it is. */
  isInterruption(error: unknown): boolean {
    return error === this.#interruption;
  }

  /** Parses a text once in a render, however many fields and children ask for it. */
  once<T>(parse: (text: string, budget: Budget) => T, text: string): T {
    this.#results ??= new Map();
    const results = this.#results.get(parse) ?? new Map<string, unknown>();
    this.#results.set(parse, results);
    if (!results.has(text)) results.set(text, parse(text, this));
    return results.get(text) as T;
  }
}

/** Refuses a value too large ever to be output. Call it before building the value. */
export function checkSize(bytes: number): void {
  if (bytes > MAX_BYTES) throw new TemplateError("A value grows past the limit of 3 MiB");
}
