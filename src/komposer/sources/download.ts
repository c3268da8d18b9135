import { UserError } from "../../common/errors.ts";
import { MIB } from "../../common/numbers.ts";

/** `isPublic` marks a token that a registry gives to anonymous callers. */
export type Credentials =
  | { type: "bearer"; token: string; isPublic?: boolean }
  | { type: "basic"; username: string; password: string };

/** Remote content that can be put in a folder. */
export interface Download {
  /** Names it in the lock file and the cache, so it holds no credential. */
  readonly key: string;
  /** Fills an empty folder. The same content must give the same files. */
  fetch(into: string, signal: AbortSignal): Promise<void>;
}

export interface Downloads {
  /** The folder that holds the content, whether fetched now or cached. It must not be changed. */
  obtain(download: Download): Promise<string>;
  /** A folder made from content that has been obtained. `name` stands for its content, so it is filled only once. */
  assemble(name: string, fill: (into: string) => Promise<void>): Promise<string>;
}

/** Its message is the cause alone, since the caller names the source. */
export class SourceError extends UserError {
  /** The source may just be down, so it is worth a retry, and pinned content may stand in. */
  readonly transient: boolean;

  constructor(message: string, { transient = false } = {}) {
    super(message);
    this.transient = transient;
  }
}

export function largerThan(limit: number): SourceError {
  return new SourceError(`it is larger than the limit of ${limit / MIB} MiB`);
}
