import { type Command, InvalidArgumentError, Option } from "commander";
import { formatDuration, parseDuration } from "../common/duration.ts";
import { DEFAULT_TIMINGS, type ReplicaSettings } from "../manager/replicas.ts";
import { parseNamespace, switchOption } from "./options.ts";

export interface ReplicaFlags extends Omit<ReplicaSettings, "timings"> {
  leaseDuration: number;
  renewDeadline: number;
  retryPeriod: number;
}

/** client-go's margin for jitter. */
const JITTER = 1.2;

export function durationOption(flag: string, description: string, defaultMs: number): Option {
  const option = new Option(`${flag} <duration>`, description).default(defaultMs, formatDuration(defaultMs));
  return option.argParser((text) => {
    const ms = parseDuration(text);
    if (!ms) throw new InvalidArgumentError("Use a duration above zero, such as 15s");
    return ms;
  });
}

export function replicaOptions(): Option[] {
  return [
    switchOption("--leader-elect", "write only while holding a Lease; on in a pod"),
    switchOption("--shard", "spread the entries over the replicas, with a Lease for each group"),
    new Option("--lease-namespace <name>", "where the Leases are; otherwise the pod's or the context's namespace")
      .argParser(parseNamespace),
    durationOption("--lease-duration", "how long standbys wait for a silent leader", DEFAULT_TIMINGS.leaseDurationMs),
    durationOption("--renew-deadline", "how long a leader writes without renewing", DEFAULT_TIMINGS.renewDeadlineMs),
    durationOption("--retry-period", "how often a leader renews", DEFAULT_TIMINGS.retryPeriodMs),
  ];
}

export function replicaSettingsOf(command: Command, flags: ReplicaFlags): ReplicaSettings {
  const { leaderElect, shard, leaseNamespace, leaseDuration, renewDeadline, retryPeriod } = flags;
  if (shard && leaderElect === false) command.error("error: --shard needs leader election");
  if (leaseDuration <= renewDeadline) command.error("error: --lease-duration must be longer than --renew-deadline");
  if (renewDeadline <= JITTER * retryPeriod) {
    command.error(`error: --renew-deadline must be longer than ${JITTER} times --retry-period`);
  }
  const timings = { leaseDurationMs: leaseDuration, renewDeadlineMs: renewDeadline, retryPeriodMs: retryPeriod };
  return { leaderElect, shard, leaseNamespace, timings };
}
