import { UserError } from "../common/errors.ts";

export interface StatusCause {
  reason?: string;
  message?: string;
  field?: string;
}

/** The API server answered, and refused. */
export class ApiError extends UserError {
  readonly code: number;
  readonly reason: string | undefined;
  readonly causes: readonly StatusCause[];

  constructor(code: number, message: string, details: { reason?: string; causes?: readonly StatusCause[] } = {}) {
    super(message);
    this.code = code;
    this.reason = details.reason;
    this.causes = details.causes ?? [];
  }

  /** Whether the same request would always be refused. Some bad input comes back as a 500. */
  get permanent(): boolean {
    if (this.code !== 500) return [400, 413, 415, 422].includes(this.code);
    return /failed to create typed patch object|request is too large|ResourceExhausted/.test(this.message);
  }
}

/** No complete answer came. A write may or may not have happened. */
export class ConnectionError extends UserError {}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** For `catch`: gives undefined for a refusal with one of these codes, and throws anything else. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}
