// Reads a kind's objects to tell whether a change to its CRD would cost any of them data.
import { sleep } from "../../common/clock.ts";
import { UserError } from "../../common/errors.ts";
import { someOf } from "../../common/numbers.ts";
import { shellWord } from "../../common/shell.ts";
import { type ClusterServices, listObjects, type RequestOptions } from "../../kube/client.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import { keyOf, type KubeObject } from "../../kube/objects.ts";
import { KEY_PREFIX } from "../../metadata/marks.ts";
import { type Crd, type CrdVersion, isEstablished } from "../crd.ts";
import { type CrdChange, isWrittenIn, readableVersion, risksOf } from "./risks.ts";
import { isWithin } from "./room.ts";

/** Set by hand to the fields and versions that may go, and removed by the install that it permits. */
export const ALLOW_LOSS = `${KEY_PREFIX}allow-loss`;
/** Lists are retried this long, since they fail for a moment after a CRD changes or a webhook starts. */
const RETRY_FOR_MS = 12_000;
const RETRY_MS = 250;
const MOST_OBJECTS_NAMED = 3;
const MOST_FIELDS_NAMED = 8;

type Services = ClusterServices & RequestOptions;

/** The objects that hold one field or version: their count, and the first few names. */
interface Holders {
  count: number;
  names: string[];
}

/** Rejects if the change would erase a stored value, or if that can't be ruled out. */
export async function checkStoredData(change: CrdChange, services: Services): Promise<void> {
  const { live } = change;
  if (!isEstablished(live.object)) return;
  const isGuarded = (field: string) => !allowedBy(live).some((allowed) => isWithin(field, allowed));
  const risks = risksOf(change).map((risk) => ({ ...risk, fields: risk.fields.filter(isGuarded) }))
    .filter(({ fields }) => fields.length > 0);
  const findings: string[] = [];
  const lost = new Set<string>();
  for (const risk of risks) {
    const place = change.next.versions.length > 1 ? ` in ${risk.version}` : "";
    const found = await findHolders(risk.readAt, (object) => risk.lostBy(object).filter(isGuarded), services);
    if (typeof found === "string") {
      const problem = `It has no room${place} for ${some(risk.fields).join(", ")}, which objects may hold`;
      const way = `Put that right, or to go on unchecked, run: ${allowCommand(live, risks.flatMap((r) => r.fields))}`;
      throw new UserError(`${problem}, and they can't be read: ${found}. ${way}`);
    }
    for (const [field, holders] of found) {
      findings.push(`${field}${place} (${describeHolders(holders)})`);
      lost.add(field);
    }
  }
  if (lost.size === 0) return;
  const isUnconverted = change.next.versions.length > 1 && !change.isLossless && !change.next.hasWebhook;
  const remedy = `Keep such a field in the schema${isUnconverted ? ', declare a "conversion"' : ""}`;
  // The keys of a map could make the command too long to use.
  const named = lost.size > MOST_FIELDS_NAMED
    ? risks.flatMap(({ fields }) => fields).filter((outer) => [...lost].some((field) => isWithin(field, outer)))
    : [...lost];
  throw new UserError(
    `It has no room for stored data: ${some([...new Set(findings)]).join("; ")}. ` +
      `${remedy}, or take it out of the objects first. To lose the data, run: ${allowCommand(live, named)}`,
  );
}

/** Why a version can't leave the CRD yet. Undefined if it can. */
export async function whyVersionIsNeeded(live: Crd, version: string, services: Services): Promise<string | undefined> {
  const migrate = `"ork migrate ${live.name}"`;
  if (live.storedVersions.includes(version)) {
    return `in which objects may be stored. Keep it in the Katalog until another is the storage version, ` +
      `and ${migrate} has rewritten them`;
  }
  if (!isEstablished(live.object) || allowedBy(live).includes(version)) return undefined;
  const written = (object: KubeObject) => isWrittenIn(version, object) ? [version] : [];
  const found = await findHolders(readableVersion(live), written, services);
  const force = `To drop it all the same, run: ${allowCommand(live, [version])}`;
  if (typeof found === "string") return `in which objects may be written, and they can't be read: ${found}. ${force}`;
  const holders = found.get(version);
  return holders &&
    `in which objects are written (${describeHolders(holders)}). Move their writers, and run ${migrate}. ${force}`;
}

/** Groups all objects by what `findIn` returns for them, or says why they can't be listed. */
async function findHolders(
  { name, served, resource }: CrdVersion,
  findIn: (object: KubeObject) => string[],
  { client, clock, signal }: Services,
): Promise<Map<string, Holders> | string> {
  if (!served) return `version "${name}" is not served`;
  for (const start = clock.now();; await sleep(clock, RETRY_MS, signal)) {
    const found = new Map<string, Holders>();
    try {
      for await (const object of listObjects(client, resource, { signal })) {
        for (const finding of new Set(findIn(object))) {
          const holders = found.get(finding) ?? { count: 0, names: [] };
          if (holders.count++ < MOST_OBJECTS_NAMED) holders.names.push(keyOf(object.metadata));
          found.set(finding, holders);
        }
      }
      return found;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (hasCode(error, 401, 403) || clock.now() - start >= RETRY_FOR_MS) return error.message;
    }
  }
}

function allowedBy({ object }: Crd): string[] {
  return (object.metadata.annotations?.[ALLOW_LOSS] ?? "").split(",").map((word) => word.trim()).filter(Boolean);
}

function allowCommand(live: Crd, words: readonly string[]): string {
  const all = new Set([...allowedBy(live), ...words]);
  return `kubectl annotate --overwrite crd ${live.name} ${shellWord(`${ALLOW_LOSS}=${[...all].join()}`)}`;
}

function describeHolders({ count, names }: Holders): string {
  return someOf(names, MOST_OBJECTS_NAMED, count);
}

function some(items: readonly string[]): string[] {
  const rest = items.length - MOST_FIELDS_NAMED;
  return [...items.slice(0, MOST_FIELDS_NAMED), ...rest > 0 ? [`and ${rest} more`] : []];
}
