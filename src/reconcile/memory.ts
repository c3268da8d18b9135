import type { Holdup } from "../plan/progress.ts";
import type { JobRecord } from "./state.ts";

/**
 * What is remembered about one CR between passes, to avoid asking the API server the same thing again. Losing it costs
 * a repeated request and nothing more. The fields are made on demand, since most CRs need none.
 */
export interface Memory {
  /** Writes that were refused, by what they were for. */
  refusals?: Map<string, Refusal>;
  /** Children whose name is taken by someone else's object. */
  conflicts?: Set<string>;
  /** The ownership that an apply left, for children of which the server drops a field that we send. */
  settled?: Map<string, string>;
  fights?: Map<string, Fight>;
  /** Children that someone else deleted, until they are made again. */
  deleted?: Set<string>;
  /** The uids of children that we deleted or let go, until the watch shows it. */
  removed?: Set<string | undefined>;
  /** Kinds in the state annotation that we may not list. */
  forbiddenKinds?: Set<string>;
  /** Jobs that were deleted, until their last state is in the annotation. */
  goneJobs?: Map<string, JobRecord>;
  /** A status that the server stores differently from how it was sent. */
  statusSent?: string;
  /** The CR is being deleted with `--cascade=orphan`. */
  isOrphaning?: boolean;
}

export interface Refusal {
  /** Identifies the request, so that a different one is tried at once. */
  readonly request: string;
  readonly holdup: Holdup;
  readonly until: number;
}

export interface Fight {
  /** When the latest repairs were made. */
  repairs: number[];
  /** Set while repairs are backing off. */
  pauseMs?: number;
  holdup?: Holdup;
}
