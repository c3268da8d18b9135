// What the controllers of one manager share.
import { hostname } from "node:os";
import { WatchPool } from "../cache/watch-pool.ts";
import type { Changes } from "../common/changes.ts";
import type { Clock } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import type { Revision } from "../compile/revision.ts";
import { type Leadership, requireTerm } from "../election/election.ts";
import { EventRecorder } from "../engine/event-recorder.ts";
import type { RestartCause } from "../engine/watch-loop.ts";
import { KindCatalog } from "../engine/kind-catalog.ts";
import type { Outcome } from "../engine/workers.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { Client } from "../kube/client.ts";
import { Discovery } from "../kube/discovery.ts";
import type { ApiResource, KubeObject } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { KEY_PREFIX, type Marks } from "../metadata/marks.ts";
import { RolloutStores } from "../rollout/store.ts";
import type { Metrics } from "./metrics.ts";
import type { ConversionReport } from "./view.ts";
import { Writers } from "./writers.ts";

/** Wraps every reconcile. `object` is undefined once it has been deleted. */
export type Interceptor = (
  call: { crd: string; key: string; object: KubeObject | undefined; signal: AbortSignal },
  next: () => Promise<Outcome>,
) => Promise<Outcome>;

/** How an entry's CRD, webhooks and admission policies are doing. */
export interface ClusterStatus {
  /** Why the revision must not run on the kind's present schema. */
  schemaProblemOf(revision: Revision, kind: KindInfo): string | undefined;
  /** A problem that is reported, but stops nothing. */
  problemOf(entry: Entry): string | undefined;
  conversionOf(entry: Entry): ConversionReport | undefined;
}

export interface ServicesOptions {
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: Metrics;
  /** The Katalog's name, by which it claims CRs. */
  readonly katalog: string;
  readonly marks: Marks;
  /** Every namespace, if undefined. */
  readonly namespaces?: readonly string[];
  /** The runtime's own, which holds the revisions. */
  readonly ownNamespace: string;
  readonly leadership: Leadership;
  /** Announces every change of a controller's state, of a watch, of discovery or of the Leases. */
  readonly changes: Changes;
  readonly cluster?: ClusterStatus;
  readonly intercept?: Interceptor;
}

export interface Services extends ServicesOptions {
  readonly events: EventRecorder;
  readonly kinds: KindCatalog;
  readonly watches: WatchPool;
  readonly writers: Writers;
  readonly rollouts: RolloutStores;
  readonly intercept: Interceptor;
  onWatchRestart(resource: ApiResource, cause: RestartCause): void;
}

/** The caller runs `kinds`, closes `events` and `rollouts`, and has `writers` review each change. */
export function createServices(options: ServicesOptions): Services {
  const { client, clock, log, metrics, marks, leadership, intercept = (_, next) => next() } = options;
  const kinds = new KindCatalog({ discovery: new Discovery({ client, clock, log }), clock, log });
  function onWatchRestart(resource: ApiResource, cause: RestartCause): void {
    metrics.restarts.inc({ kind: resource.kind, cause });
    // Changing a CRD closes its watches. If one expired instead, a change may have been missed.
    if (cause === "closed" || cause === "expired") kinds.refresh(resource);
  }
  const events = new EventRecorder({
    client: client.guarded(() => requireTerm(leadership.leads)),
    clock,
    log,
    controller: `${KEY_PREFIX}${marks.manager}`,
    instance: hostname(),
  });
  const onPresence = (resource: ApiResource) => kinds.refresh(resource);
  const onWatch = (resource: ApiResource) => metrics.addWatch(resource.kind);
  const watches = new WatchPool({ client, clock, log, marks, onWatch, onRestart: onWatchRestart, onPresence });
  const scope = { katalog: options.katalog, instance: marks.instance, namespaces: options.namespaces };
  const rollouts = new RolloutStores({ client, clock, watches, scope, namespace: options.ownNamespace });
  return { ...options, events, kinds, watches, rollouts, writers: new Writers(log), intercept, onWatchRestart };
}
