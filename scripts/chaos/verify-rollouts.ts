// Judges rollouts by the stamps that each edition writes. See editions.ts.
import { getKey } from "../../src/common/json.ts";
import type { KubeObject } from "../../src/kube/objects.ts";
import { succeeded, type Write } from "../bench/support/audit-log.ts";
import { type Edition, HARMED_RING } from "./editions.ts";
import { CR_KINDS, ENTRIES, entryOf, type Model, ringOf, stampOf } from "./model.ts";
import { type Outage, pauseAround } from "./verify-writers.ts";

export interface Release extends Edition {
  /** By when every entry had halted it, in milliseconds since the epoch. */
  haltedAt?: number;
}

export interface RolloutFindings {
  pastWave: string[];
  wrongEdition: string[];
  /** How often a bad edition took a CR over from another. */
  reached: number;
  /** Writes by an earlier edition while the latest was halted. */
  servedWhileHalted: number;
}

/** `releases` is in order of number, and `writes` in order of arrival. */
export function checkRollouts(
  writes: readonly Write[],
  releases: readonly Release[],
  outages: readonly Outage[],
): RolloutFindings {
  const findings: RolloutFindings = { pastWave: [], wrongEdition: [], reached: 0, servedWhileHalted: 0 };
  const createdAt = new Map<string, number>();
  const deleted = new Set<string>();
  /** The edition that last wrote for each CR, and the CRs that an edition has harmed since one served them well. */
  const serving = new Map<string, Release>();
  const hurt = new Set<string>();
  /** The CRs that each bad edition has taken over. */
  const reached = new Map(releases.filter(({ fault }) => fault).map((release) => [release, new Set<string>()]));
  let latest = releases[0]!;

  /** Why a bad edition must not take a CR over. A first CR that is deleted makes room for another. */
  function objectionTo(cr: string, release: Release): string | undefined {
    if (release.byRing) {
      return ringOf(cr) > HARMED_RING && !hurt.has(cr) ? `though it harms ring ${HARMED_RING}` : undefined;
    }
    const first = [...reached.get(release)!].find((other) => entryOf(other) === entryOf(cr) && !deleted.has(other));
    return first && `though it harms ${first}`;
  }

  for (const write of writes) {
    if (isOfWorkload(write)) {
      if (write.verb === "delete") deleted.add(write.name);
      else if (!createdAt.has(write.name)) createdAt.set(write.name, write.start);
    }
    const stamp = isStamping(write) && stampOf(write.name);
    if (!stamp) continue;
    const { cr, edition } = stamp;
    const [before, release] = [serving.get(cr), releases[edition - 1]!];
    if (before && edition < before.number && pauseAround(write, outages)) continue;
    const what = `${write.user} gave ${cr} edition ${edition} at ${new Date(write.start).toISOString()}`;
    serving.set(cr, release);
    if (edition > latest.number) latest = release;
    if (release !== latest && write.start > (latest.haltedAt ?? Infinity)) findings.servedWhileHalted++;
    if (before === release) continue;

    if (before && !before.fault && edition < before.number) {
      findings.wrongEdition.push(`${what}, after edition ${before.number}`);
    }
    if (!release.fault) {
      hurt.delete(cr);
      continue;
    }
    // A new CR starts on the newest edition that isn't halted.
    const isLate = (createdAt.get(cr) ?? 0) > (release.haltedAt ?? Infinity);
    const objection = isLate ? "though it was made after the halt" : before && objectionTo(cr, release);
    if (objection) findings.pastWave.push(`${what}, ${objection}`);
    if (before) reached.get(release)!.add(cr);
    if (!release.byRing || ringOf(cr) === HARMED_RING) hurt.add(cr);
  }

  for (const [{ number }, crs] of reached) {
    findings.reached += crs.size;
    for (const entry of ENTRIES.filter((entry) => ![...crs].some((cr) => entryOf(cr) === entry))) {
      findings.pastWave.push(`The audit log has no write of edition ${number} for "${entry}" to judge`);
    }
  }
  if (findings.servedWhileHalted === 0) findings.wrongEdition.push("No earlier edition wrote while one was halted");
  return findings;
}

function isOfWorkload({ user, resource }: Write): boolean {
  return user === "admin" && Object.values(CR_KINDS).some(({ plural }) => plural === resource);
}

function isStamping(write: Write): boolean {
  const { user, resource, verb, isDryRun } = write;
  return user.startsWith("replica-") && resource === "configmaps" && verb !== "delete" && !isDryRun && succeeded(write);
}

/** The `living` CRs whose stamp is missing or behind their spec, and the `deleted` ones that are still there. */
export function unserved(
  { living, deleted, edition }: { living: Model; deleted: readonly string[]; edition?: number },
  objects: readonly KubeObject[],
): string[] {
  const served = new Set<string>();
  for (const { metadata, data } of objects) {
    const stamp = stampOf(metadata.name);
    if (!stamp || stamp.edition !== (edition ?? stamp.edition)) continue;
    const asked = living.get(stamp.cr)?.revision;
    if (asked && Number(String(getKey(data, "revision")).slice(1)) >= Number(asked.slice(1))) served.add(stamp.cr);
  }
  const present = new Set(objects.map(({ metadata }) => metadata.name));
  return [
    ...[...living].filter(([cr]) => !served.has(cr)).map(([cr, { revision }]) => `${cr} has no stamp of ${revision}`),
    ...deleted.filter((name) => present.has(name)).map((name) => `${name} is still being deleted`),
  ];
}
