import type { HookOutput } from "../hooks/runner.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { JobRecord } from "../metadata/job-records.ts";
import type { CrRecord } from "../metadata/record.ts";
import type { Blocker } from "../render/progress.ts";
import type { Child } from "../render/render.ts";
import type { Basis } from "./basis.ts";

/**
 * What is remembered about one CR between passes, mostly to avoid asking the API server the same thing again. Losing it
 * never harms a child. The fields are made on demand, since most CRs need few.
 */
export interface Memory {
  /** What the last pass went by, if another on the same would do nothing. */
  basis?: Basis;
  /** The children that the last pass couldn't write, and what its hook returned. Only inspecting reads these. */
  failures?: ReadonlyMap<string, Blocker>;
  hookOutput?: HookOutput;
  /** The uid that each declared child last had, which identifies it even when all our marks are gone. */
  uids?: Map<string, string>;
  /** The state and the record as last known, in case `kubectl replace` drops the one or someone deletes the other. */
  state?: string;
  record?: CrRecord;
  /** The CR as its rules last accepted it. */
  accepted?: KubeObject;
  /** The runtime isn't permitted to read records, or was refused the namespace that anchors children. */
  lacksRecord?: boolean;
  anchorRefusedAt?: number;
  /** What each Job or workload mounts, by uid and generation, while something is kept for it. */
  mounts?: Map<string, ReadonlySet<string>>;
  /** What each replaced child waits for. Only inspecting reads it. */
  waits?: ReadonlyMap<string, string>;
  /** Unfinished Jobs that the API server has confirmed to be gone. */
  lostJobs?: Set<string>;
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
  /** Jobs that were deleted, until their last state is in the record. */
  goneJobs?: Map<string, JobRecord>;
  /** A status that the server stores differently from how it was sent. */
  statusSent?: string;
  /** The other Katalog that was last found to manage the CR. */
  rival?: string;
  /** The CR is being deleted with `--cascade=orphan`. */
  isOrphaning?: boolean;
}

export interface Refusal {
  /** Identifies the request, so that a different one is tried at once. */
  readonly request: string;
  readonly blocker: Blocker;
  readonly until: number;
}

export interface Fight {
  /** When the latest repairs were made. */
  repairs: number[];
  /** Set while repairs are backing off. */
  pauseMs?: number;
  blocker?: Blocker;
}

/** Notes who the declared children are, and forgets the rest. */
export function rememberChildren(memory: Memory, children: readonly Child[]): void {
  const declared = new Set(children.map(({ key }) => key));
  for (const known of [memory.uids, memory.lostJobs, memory.conflicts, memory.settled, memory.fights, memory.deleted]) {
    for (const key of known?.keys() ?? []) if (!declared.has(key)) known!.delete(key);
  }
  for (const { key, live } of children) if (live?.metadata.uid) (memory.uids ??= new Map()).set(key, live.metadata.uid);
}
