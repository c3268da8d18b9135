import { UserError } from "../common/errors.ts";
import type { LeaseTimings } from "../engine/lease-lock.ts";
import type { Connection } from "../kube/connect.ts";
import type { ElectionSettings } from "../runtime/election.ts";

export const DEFAULT_TIMINGS: LeaseTimings = { leaseDurationMs: 15_000, renewDeadlineMs: 10_000, retryPeriodMs: 2_000 };

export interface ReplicaSettings {
  /** On in a pod and with `shard`, unless given. */
  leaderElect?: boolean;
  shard?: boolean;
  leaseNamespace?: string;
  timings?: LeaseTimings;
}

export function electionOf(
  { leaderElect, shard = false, leaseNamespace, timings = DEFAULT_TIMINGS }: ReplicaSettings,
  connection: Pick<Connection, "inPod" | "namespace">,
): ElectionSettings | undefined {
  if (shard && leaderElect === false) throw new UserError("Sharding needs leader election");
  const isOn = leaderElect ?? (shard || connection.inPod);
  return isOn ? { ...timings, shard, namespace: leaseNamespace ?? connection.namespace } : undefined;
}
