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
  const outagesOf = (user: string, kind: Outage["kind"]) =>
    outages.filter((outage) => outage.replica === user && outage.kind === kind);

  function beganBeforePause({ user, name, start, end }: Write): boolean {
    return outagesOf(user, "pause").some(({ from, to }) =>
      end >= from && start <= to + FLUSH_MS && (firstSeen.get(ownerOf(name)!) ?? Infinity) <= from
    );
  }

  /** The server waits for a dropped body until the connection closes, and then fails the request. */
  function lostItsBody(write: Write): boolean {
    return !succeeded(write) &&
      outagesOf(write.user, "silence").some(({ from, to }) => write.end >= from && write.start <= to);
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
