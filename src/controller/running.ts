// Connects the parts that a controller has while its kind is served.
import { keyOf } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { groupKindOf } from "../metadata/marks.ts";
import { reportsStatus } from "../reconcile/coverage.ts";
import { Reconciler } from "../reconcile/reconciler.ts";
import type { Serving, StartHooks } from "../rollout/live-revisions.ts";
import { Rollout } from "../rollout/rollout.ts";
import type { HeldEvents } from "./held-events.ts";
import type { Journal } from "./journal.ts";
import type { Peer } from "./peers.ts";
import { revisionServing } from "./revision-serving.ts";
import { runsIn } from "./runs.ts";
import type { Services } from "./services.ts";
import { Watches } from "./watches.ts";

/** They are made anew if the CRD goes and comes back. */
export interface Running {
  readonly watches: Watches;
  readonly reconciler: Reconciler;
  readonly rollout: Rollout;
}

export interface RunningOptions {
  /** The Katalog's revision. It says what is watched and how many workers run. */
  own: Serving;
  /** For the other revisions, which come from the cluster. */
  startHooks: StartHooks;
  katalogVersion?: string;
  services: Services;
  /** All the manager's controllers, this one included. */
  peers(): readonly Peer[];
}

interface Parts {
  controller: Peer;
  journal: Journal;
  events: HeldEvents;
  /** With its latest schema. */
  kind(): KindInfo;
}

export function buildRunning(options: RunningOptions, { controller, journal, events, kind }: Parts): Running {
  const { own, services, peers } = options;
  const { resource } = kind();
  const groupKind = groupKindOf(resource);
  const watches: Watches = new Watches({
    own,
    services,
    kind,
    reconciler: () => reconciler,
    isWorking: () => controller.isWorking,
    onChange: (before, after) => rollout.noteChange(before, after),
    onGone: (key) => journal.forget(key),
  });
  const { informer: { store }, cache, queue, slowQueue } = watches;
  const reconciler: Reconciler = new Reconciler(
    {
      ...services,
      kind,
      store,
      cache,
      newest: own,
      revisionFor: (cr) => rollout.revisionFor(cr),
      reportsStatus: (kind) => reportsStatus(peers(), kind),
      revisionOfOther: (object) => revisionServing(object, peers, services),
      events: {
        record: (cr, event) => {
          journal.note(cr, event);
          events.record(cr, event);
        },
      },
      onDriftRepaired: (kind) => services.metrics.repairs.inc({ crd: controller.gvk, kind }),
      onUnwrittenStatus(key, blocker) {
        if (blocker !== undefined && store.get(key)) journal.unwritten.set(key, blocker);
        else journal.unwritten.delete(key);
      },
      onMeasured({ metadata }, series) {
        const [key, createdAt = ""] = [keyOf(metadata), metadata.creationTimestamp];
        const isThere = store.get(key)?.metadata.uid === metadata.uid;
        if (series.length > 0 && isThere) journal.measured.set(key, { createdAt, series });
        else journal.measured.delete(key);
      },
      onReconciled: (...outcome) => rollout.noteStanding(...outcome),
    },
    (key) => queue.add(key),
    slowQueue,
  );
  const rollout: Rollout = new Rollout({
    ...options,
    ...services,
    kind,
    crs: store,
    others: () => peers().filter(({ name }) => name !== controller.name).map(({ revision }) => revision),
    isWriter: () => services.writers.isChosen(controller, groupKind) && !reconciler.problem,
    isReplica: () => !!services.leadership.identity && !services.leadership.rival,
    asWriter: (work) => services.writers.during(controller, groupKind, work),
    isForeign: (cr) => reconciler.isForeign(cr),
    runs: runsIn(cache, services.marks),
    forecast: (...request) => reconciler.forecast(...request),
    requeue: (key, priority) => controller.isWorking && queue.add(key, priority),
    onRevisions: (all) => cache.setRevisions(all),
  }, () => services.rollouts.of(resource));
  return { watches, reconciler, rollout };
}
