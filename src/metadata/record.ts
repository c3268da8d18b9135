// What the runtime must trust about a CR. It is kept in a ControllerRevision beside the CR: every cluster has that
// kind, it suits a CR with any schema or none, and Kubernetes' `edit` and `admin` roles can't write it.
import { shortHash } from "../common/hash.ts";
import { asObject, entriesOf, isObject, type Json, type JsonObject, jsonObjectIn } from "../common/json.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import type { KubeObject, ObjectName } from "../kube/objects.ts";
import { type JobRecords, readJobs } from "./job-records.ts";
import { groupKindOfObject, type Marks, RECORD_KEY } from "./marks.ts";

export const RECORDS = builtinResource("ControllerRevision");
/** For the records of cluster-scoped CRs, as for their Events. */
export const DEFAULT_HOME = "default";

/** What a child was last given. */
export type Applied = {
  readonly hash: string;
  /** A digest of the fields that we owned then, so that drift shows without the manifest. */
  readonly fields?: string;
  /** Deflated, and in base64. */
  readonly manifest?: string;
};

/** A call that has an effect. */
export type RecordedCall = {
  /** A digest. */
  readonly request: string;
  /** Its `Idempotency-Key`. */
  readonly key: string;
  /** Set once it has succeeded. */
  readonly status?: number;
  /** The server has turned down each of its requests so far. */
  readonly refused?: true;
  /** The part of the answer that the entry reads, where that may be kept. */
  readonly fields?: JsonObject;
};

/** An object that may have fields of the CR's patches. */
export type Patched = {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly namespace?: string;
  /** A digest of the object's uid and of what it was given. Absent while that is being changed. */
  readonly hash?: string;
};

export type CrRecord = {
  readonly jobs: JobRecords;
  /** The `onDelete` Jobs and the `finalize` hook are done. */
  readonly cleaned?: boolean;
  /** The Jobs could not run. One may have been a last backup, so what holds data stays. */
  readonly skipped?: boolean;
  /**
   * The record refers to its CR, so it is collected with it, and it shows an orphaning by losing the reference. Once this
   * is set it has none, and is ours to delete.
   */
  readonly deletion?: "cascade" | "orphan";
  /** The digest of the last spec that the rules accepted. */
  readonly accepted?: string;
  /** By id, for the children that have existed and can be held up by others. */
  readonly applied?: Readonly<Record<string, Applied>>;
  /** The declared Events whose conditions hold. */
  readonly events?: string[];
  /** Read it with `ledgerIn`. */
  readonly operations?: JsonObject;
  /** By name. */
  readonly calls?: Readonly<Record<string, RecordedCall>>;
  /** By the object's key. */
  readonly patched?: Readonly<Record<string, Patched>>;
  /** When each condition with `for` began to hold, in milliseconds since 1970. */
  readonly since?: Readonly<Record<string, number>>;
};

export const NO_RECORD: CrRecord = { jobs: {} };

export function recordName({ cr, marks }: { cr: KubeObject; marks: Marks }): ObjectName {
  const hash = shortHash(`${marks.instance}/${groupKindOfObject(cr)}/${cr.metadata.name}`);
  return { name: `orkestra-${hash}`, namespace: cr.metadata.namespace ?? DEFAULT_HOME };
}

export function recordIn(object: KubeObject | undefined): CrRecord & { uid: unknown } {
  const text = object?.metadata.annotations?.[RECORD_KEY] ?? "{}";
  const { uid, jobs, cleaned, skipped, deletion, accepted, applied, events, operations, calls, patched, since } =
    jsonObjectIn(text) ?? {};
  return {
    uid,
    jobs: readJobs(jobs),
    cleaned: cleaned === true || undefined,
    skipped: skipped === true || undefined,
    deletion: deletion === "cascade" || deletion === "orphan" ? deletion : undefined,
    accepted: textOf(accepted),
    applied: isObject(applied)
      ? Object.fromEntries(entriesOf(applied).map(([id, entry]) => [id, appliedIn(entry)]))
      : undefined,
    calls: isObject(calls) ? calls as CrRecord["calls"] : undefined,
    patched: isObject(patched) ? patched as CrRecord["patched"] : undefined,
    events: Array.isArray(events) ? events.map(String) : undefined,
    operations: isObject(operations) ? operations : undefined,
    since: isObject(since) ? Object.fromEntries(entriesOf(since).map(([key, time]) => [key, Number(time)])) : undefined,
  };
}

function appliedIn(entry: Json): Applied {
  const { hash, fields, manifest } = asObject(entry);
  return { hash: textOf(hash) ?? "", fields: textOf(fields), manifest: textOf(manifest) };
}

function textOf(value: Json | undefined): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** Whether an orphaning or a restore has taken its reference. */
export function isDetached(object: KubeObject): boolean {
  return !object.metadata.ownerReferences?.length && !recordIn(object).deletion;
}
