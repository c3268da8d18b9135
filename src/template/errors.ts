import { UserError } from "../common/errors.ts";

/** A template that can't be parsed or run. The message has no position; `offset` points into the source. */
export class TemplateError extends UserError {
  offset: number;
  #placed: boolean;

  constructor(message: string, offset?: number) {
    super(message);
    this.offset = offset ?? 0;
    this.#placed = offset !== undefined;
  }

  /** Gives a position to an error that was raised where none is known, as in a function. */
  place(offset: number): this {
    if (!this.#placed) this.offset = offset;
    this.#placed = true;
    return this;
  }
}

/** Nil where a value is needed. */
export class MissingValueError extends TemplateError {
  /** Relative to the root, where that is known. */
  readonly path: readonly string[] | undefined;

  constructor(message: string, offset?: number, path?: readonly string[]) {
    // Absent optional fields raise this on most renders, and capturing a stack would cost more than the render.
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = 0;
    super(message, offset);
    Error.stackTraceLimit = limit;
    this.path = path;
  }
}
