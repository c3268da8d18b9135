import type { Json } from "../common/json.ts";
import { MissingValueError } from "./errors.ts";
import type { Path } from "./scope.ts";

/** A value while a template runs. `Missing` never gets into a list or a map, or out to a function. */
export type Value = Json | Missing;

/**
 * An expression, as messages name it. One is made for each expression at compile time, and it is also
 * what the expression gives when its path leads nowhere, so that an error further on can name that path.
 */
export class Missing {
  readonly path: Path | undefined;
  readonly offset: number;
  readonly #text: string;
  #label: string | undefined;

  constructor(text: string, offset: number, path: Path | undefined) {
    this.#text = text;
    this.offset = offset;
    this.path = path;
  }

  get label(): string {
    return this.#label ??= this.path?.length ? this.path.map(pathStep).join("") : this.#text;
  }

  error(): MissingValueError {
    const message = `No value at ${this.label}: set it, or give a fallback with "| default"`;
    return new MissingValueError(message, this.offset, this.path);
  }
}

function pathStep(key: string): string {
  return /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

export function orNull(value: Value): Json {
  return value instanceof Missing ? null : value;
}

/** Refuses nil, blaming the path that was missing, or else the expression that gave the nil. */
export function present(value: Value, expression: Missing): NonNullable<Json> {
  if (value instanceof Missing) throw value.error();
  if (value === null) throw expression.error();
  return value;
}
