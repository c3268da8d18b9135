import type { Clock } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import type { ElectionSettings } from "../election/election.ts";
import type { ElectionScope } from "../election/lease-marks.ts";
import { Rivals } from "../election/rivals.ts";
import type { LeaseTimings } from "../engine/lease-lock.ts";
import type { Connection } from "../kube/connect.ts";

export const DEFAULT_TIMINGS: LeaseTimings = { leaseDurationMs: 15_000, renewDeadlineMs: 10_000, retryPeriodMs: 2_000 };

/** Where `ork generate bundle` installs a runtime unless told otherwise. */
export const USUAL_NAMESPACE = "orkestra-system";

export interface ReplicaSettings {
  /** On in a pod and with `shard`, unless given. */
  leaderElect?: boolean;
  shard?: boolean;
  leaseNamespace?: string;
  timings?: LeaseTimings;
}

export function electionOf(settings: ReplicaSettings, connection: Connection): ElectionSettings | undefined {
  const { leaderElect, shard = false, leaseNamespace, timings = DEFAULT_TIMINGS } = settings;
  const isOn = leaderElect ?? (shard || connection.inPod);
  return isOn ? { ...timings, shard, namespace: leaseNamespace ?? connection.namespace } : undefined;
}

/** Starts looking for other runtimes that lead for the same objects. */
export function watchRivals(
  settings: ReplicaSettings,
  connection: Connection,
  options: { scope: ElectionScope; clock: Clock; log: Logger },
): Rivals {
  const { client, inPod, namespace } = connection;
  const trusted = [USUAL_NAMESPACE, settings.leaseNamespace ?? namespace];
  // A pod looks only in trusted namespaces, or any tenant could stop it by writing a Lease.
  const places = { everywhere: !inPod, namespaces: inPod ? trusted : [...trusted, namespace] };
  return new Rivals({ ...options, ...places, client, electsIn: electionOf(settings, connection)?.namespace });
}
