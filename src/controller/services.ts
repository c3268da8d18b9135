import type { Clock } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import type { EventRecorder } from "../engine/event-recorder.ts";
import type { RestartCause } from "../engine/informer.ts";
import type { Outcome } from "../engine/workers.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { Client } from "../kube/client.ts";
import type { ApiResource, KubeObject } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { Marks } from "../metadata/marks.ts";
import type { Revision } from "../compile/revision.ts";
import type { KindCatalog } from "../engine/kind-catalog.ts";
import type { WatchPool } from "../cache/watch-pool.ts";
import type { Leadership } from "../election/election.ts";
import type { Metrics } from "./metrics.ts";
import type { ConversionReport } from "./view.ts";
import type { Writers } from "./writers.ts";

/** Wraps every reconcile. `object` is undefined once it has been deleted. */
export type Interceptor = (
  call: { crd: string; key: string; object: KubeObject | undefined; signal: AbortSignal },
  next: () => Promise<Outcome>,
) => Promise<Outcome>;

/** The infrastructure that operators share. Everything else, each has for itself. */
export interface Services {
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: Metrics;
  /** The Katalog's name, by which it claims CRs. */
  readonly katalog: string;
  readonly marks: Marks;
  readonly namespaces?: readonly string[];
  readonly events: EventRecorder;
  readonly kinds: KindCatalog;
  readonly watches: WatchPool;
  readonly writers: Writers;
  readonly leadership: Leadership;
  readonly intercept: Interceptor;
  conversionReport?(entry: Entry): ConversionReport | undefined;
  /** Why an entry must not run on its kind's schema as it is served now. */
  misfitOf?(revision: Revision, kind: KindInfo): string | undefined;
  /** Whether some operator writes this kind's `Ready` condition. */
  reportsStatus(kind: KindInfo): boolean;
  onWatchRestart(resource: ApiResource, cause: RestartCause): void;
}
