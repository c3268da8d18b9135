import type { Changes } from "../common/changes.ts";
import type { Revision } from "../compile/revision.ts";
import type { EventRecorder } from "../engine/event-recorder.ts";
import type { Store } from "../engine/store.ts";
import type { ClusterServices } from "../kube/client.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { Marks } from "../metadata/marks.ts";
import type { Reconciler } from "../reconcile/reconciler.ts";
import type { Serving, StartHooks } from "./live-revisions.ts";

/** What a rollout needs of its controller. `client` writes only while the Lease is held. */
export interface Host extends ClusterServices {
  /** The revision in this replica's Katalog. */
  readonly own: Serving;
  readonly katalogVersion?: string;
  readonly changes: Changes;
  readonly marks: Marks;
  readonly crs: Store;
  readonly events: Pick<EventRecorder, "record">;
  readonly startHooks: StartHooks;
  readonly forecast: Reconciler["forecast"];
  /** The runs of operations. None is known before `load`. */
  readonly runs: { load(signal: AbortSignal): Promise<void>; revisionOf(cr: KubeObject): string | undefined };
  kind(): KindInfo;
  /** The Katalog's other entries. */
  others(): readonly Revision[];
  /** Whether this is the entry that writes for the kind, on whichever replica leads. */
  isWriter(): boolean;
  /** Whether it takes part in an election, and doesn't stand by for another runtime. */
  isReplica(): boolean;
  /** Runs `work`, and tells it whether the entry's turn to write has begun. */
  asWriter<T>(work: (mayWrite: boolean) => Promise<T>): Promise<T>;
  isForeign(cr: KubeObject): boolean;
  requeue(key: string, priority?: "change" | "resync"): void;
  /** The revisions that serve CRs have changed. */
  onRevisions(all: readonly Serving[]): void;
}
