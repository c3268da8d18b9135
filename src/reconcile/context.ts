import type { ObjectCache } from "../cache/object-cache.ts";
import type { Clock } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import type { Revision } from "../compile/revision.ts";
import type { EventRecorder } from "../engine/event-recorder.ts";
import type { Store } from "../engine/store.ts";
import type { KindCatalog } from "../engine/kind-catalog.ts";
import type { HookRunner } from "../hooks/runner.ts";
import type { Client } from "../kube/client.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { Marks } from "../metadata/marks.ts";
import type { Series } from "../render/metrics.ts";
import type { Blocker } from "../render/progress.ts";

/** What all reconciles of one controller share, for one revision. */
export interface Context {
  /** The revision's, where it may be stored. */
  readonly id?: string;
  readonly revision: Revision;
  /** The Katalog's, where the CR may be on another. */
  readonly newest?: LiveRevision;
  /** The Katalog's name. */
  readonly katalog: string;
  /** Set where writes are dry runs, which needs no record to be kept. */
  readonly isDryRun?: boolean;
  readonly marks: Marks;
  readonly namespaces?: readonly string[];
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly events: Pick<EventRecorder, "record">;
  /** The entry's own objects. */
  readonly store: Store;
  readonly kinds: KindCatalog;
  readonly cache: ObjectCache;
  readonly hooks?: HookRunner;
  /** The entry's kind, with its present schema. */
  kind(): KindInfo;
  reportsStatus(kind: KindInfo): boolean;
  /** The revision that serves a CR of any of the Katalog's kinds. Throws `NotLoaded` until that is known. */
  revisionOfOther?(object: KubeObject): Revision | undefined;
  onDriftRepaired(kind: string): void;
  /** Replaces the series of the entry's own metrics for a CR. */
  onMeasured?(cr: KubeObject, series: readonly Series[]): void;
  /** What the CR's status can't say: a blocker, null for ready, or undefined if there is nothing of the kind. */
  onUnwrittenStatus(key: string, blocker: Blocker | null | undefined): void;
}

/** A revision that serves CRs, with its running hooks. */
export interface LiveRevision {
  readonly id: string;
  readonly revision: Revision;
  readonly hooks?: HookRunner;
}

export interface ReconcilerOptions extends Omit<Context, keyof LiveRevision> {
  /** It also serves where there is no CR. */
  readonly newest: LiveRevision;
  /** Undefined while the CR's revision isn't loaded. The same revision gives the same object. */
  revisionFor(cr: KubeObject): LiveRevision | undefined;
  /** How a reconcile on the revision with this id has left a CR. */
  onReconciled(cr: KubeObject, revision: string, unreadiness: Unreadiness | undefined): void;
}

/** Why a CR isn't Ready, masked. */
export interface Unreadiness {
  readonly reason: string;
  readonly message: string;
  /** The child at fault, or its place in the Katalog. */
  readonly child?: string;
  readonly isStalled: boolean;
}
