import { succeeded, type Write } from "../bench/support/audit-log.ts";
import { ENTRIES, type EntryName, entryOf, ownerOf } from "./model.ts";

/** In milliseconds since the epoch, as the audit log's times are. */
export interface Outage {
  kind: "pause" | "silence";
  replica: string;
  from: number;
  to: number;
}

export interface WriterFindings {
  violations: string[];
  writes: number;
  /** How often an entry's Lease passed from one replica to another. */
  takeovers: number;
  /** Writes without the Lease that were under way when their replica was paused. */
  excused: number;
}

/** A request that a pause caught on its way out arrives as soon as the process runs again. */
const FLUSH_MS = 500;

/** The pause of its replica that may have caught a write on its way out. */
export function pauseAround({ user, start, end }: Write, outages: readonly Outage[]): Outage | undefined {
  return outages.findLast(({ kind, replica, from, to }) =>
    kind === "pause" && replica === user && end >= from && start <= to + FLUSH_MS
  );
}

/** Events are left out: they report on writes, and are sent later. */
export function isForEntry({ user, resource, name }: Write): boolean {
  return user.startsWith("replica-") && resource !== "events" && !!entryOf(name);
}

/**
 * Each write for an entry must come from the replica that last wrote the entry's Lease, and must not overlap
 * another replica's. `writes` is in order of arrival.
 */
export function checkWriters(writes: readonly Write[], outages: readonly Outage[]): WriterFindings {
  const findings: WriterFindings = { violations: [], writes: 0, takeovers: 0, excused: 0 };
  const firstSeen = new Map(writes.toReversed().map(({ name, start }) => [name, start]));

  function beganBeforePause(write: Write): boolean {
    const pause = pauseAround(write, outages);
    return !!pause && (firstSeen.get(ownerOf(write.name)!) ?? Infinity) <= pause.from;
  }

  /** The server waits for a dropped body until the connection closes, and then fails the request. */
  function lostItsBody(write: Write): boolean {
    return !succeeded(write) &&
      outages.some(({ kind, replica, from, to }) =>
        kind === "silence" && replica === write.user && write.end >= from && write.start <= to
      );
  }

  for (const entry of ENTRIES) {
    let holder: string | undefined;
    let open: Write[] = [];
    const before = findings.writes;
    for (const write of writes) {
      if (guards(write, entry) && succeeded(write)) {
        if (holder && holder !== write.user) findings.takeovers++;
        holder = write.user;
      }
      if (!isForEntry(write) || entryOf(write.name) !== entry) continue;
      findings.writes++;
      if (write.user !== holder) {
        if (beganBeforePause(write)) findings.excused++;
        else findings.violations.push(`${describe(write)} came while ${holder ?? "nobody"} held the Lease`);
        continue;
      }
      open = open.filter(({ end }) => end > write.start);
      const rival = open.find((other) => other.user !== write.user && !beganBeforePause(other) && !lostItsBody(other));
      if (rival) findings.violations.push(`${describe(write)} overlapped ${describe(rival)}`);
      open.push(write);
    }
    if (findings.writes === before) findings.violations.push(`The audit log has no writes for "${entry}" to judge`);
  }
  return findings;
}

/** The Lease is `orkestra-chaos`, or with `--shard` that and the entry's kind. */
function guards({ resource, name }: Write, entry: EntryName): boolean {
  return resource === "leases" && new RegExp(`^orkestra-chaos($|\\..*\\b${entry}\\b)`).test(name);
}

function describe({ user, verb, resource, name, start }: Write): string {
  return `${user}'s ${verb} of ${resource}/${name} at ${new Date(start).toISOString()}`;
}
