import type { Clock } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import type { EventRecorder } from "../engine/event-recorder.ts";
import type { Store } from "../engine/informer.ts";
import type { Client } from "../kube/client.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { Marks } from "../plan/marks.ts";
import type { Plan } from "../plan/plan.ts";
import type { Holdup } from "../plan/progress.ts";
import type { FailureMessages } from "./failure-messages.ts";
import type { HookRunner } from "./hooks.ts";
import type { KindCatalog } from "./kind-catalog.ts";
import type { Observer } from "./observer.ts";

/** What all passes of one operator share. */
export interface Context {
  readonly plan: Plan;
  /** The Katalog's name. */
  readonly katalog: string;
  /** Set where writes are dry runs, which needs no record to be kept. */
  readonly isPreview?: boolean;
  readonly marks: Marks;
  readonly namespaces?: readonly string[];
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly events: Pick<EventRecorder, "record">;
  /** The entry's own objects. */
  readonly store: Store;
  readonly kinds: KindCatalog;
  readonly observer: Observer;
  readonly hooks?: HookRunner;
  /** Without it, every new wording of a failure is written. */
  readonly failureMessages?: FailureMessages;
  /** The entry's kind, with its present schema. */
  kind(): KindInfo;
  reportsStatus(kind: KindInfo): boolean;
  onDriftRepaired(kind: string): void;
  /** What the CR's status can't say: a holdup, null for ready, or undefined if there is nothing of the kind. */
  onUnwrittenStatus(key: string, holdup: Holdup | null | undefined): void;
}
