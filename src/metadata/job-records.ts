// How each Job ended, so that it never runs again, even after it has been cleaned up.
import { asObject, entriesOf, getKey, type Json, type JsonObject } from "../common/json.ts";
import type { KubeObject, ObjectName } from "../kube/objects.ts";
import { conditionOf, hasCondition } from "./conditions.ts";

export type JobRecord = {
  result: "started" | "succeeded" | "failed";
  startTime?: string;
  completionTime?: string;
  reason?: string;
};

/** By `namespace/name`. */
export type JobRecords = Record<string, JobRecord>;

/** Records of Jobs that are no longer declared are kept up to this many, in case a name comes back. */
const MOST_PAST_JOBS = 100;

const UNFINISHED = "Deleted";
const standIns = new WeakSet<KubeObject>();

function textOf(value: Json | undefined): string | undefined {
  return typeof value === "string" ? value.slice(0, 100) : undefined;
}

export function readJobs(stored: Json | undefined): JobRecords {
  return Object.fromEntries(
    entriesOf(asObject(stored)).flatMap(([key, value]): [string, JobRecord][] => {
      const { result, ...rest } = asObject(value);
      if (result !== "started" && result !== "succeeded" && result !== "failed") return [];
      const [startTime, completionTime, reason] = [rest.startTime, rest.completionTime, rest.reason].map(textOf);
      return [[key, { result, startTime, completionTime, reason }]];
    }),
  );
}

export function recordOf(job: KubeObject): JobRecord {
  const result = hasCondition(job, "Complete") ? "succeeded" : hasCondition(job, "Failed") ? "failed" : "started";
  if (result === "started") return { result };
  return {
    result,
    startTime: textOf(getKey(job.status, "startTime")),
    completionTime: textOf(getKey(job.status, "completionTime")),
    reason: result === "failed" ? textOf(conditionOf(job, "Failed")?.reason) : undefined,
  };
}

/** `jobs` with the oldest undeclared records dropped, so that the annotation can't outgrow its limit. */
export function boundJobs(jobs: JobRecords, declared: ReadonlySet<string>): JobRecords {
  const past = Object.entries(jobs).filter(([key]) => !declared.has(key))
    .sort(([, a], [, b]) => (b.startTime ?? "").localeCompare(a.startTime ?? ""));
  const dropped = new Set(past.slice(MOST_PAST_JOBS).map(([key]) => key));
  return Object.fromEntries(Object.entries(jobs).filter(([key]) => !dropped.has(key)));
}

/** Stands in for a Job that has been cleaned up. It has no uid. `rerun` is the command that runs it again. */
export function jobFromRecord(
  name: ObjectName,
  { result, startTime, completionTime, reason }: JobRecord,
  rerun: string,
): KubeObject {
  const message = result === "failed" ? reason : `it was deleted before it finished. To run it again, run: ${rerun}`;
  const status: JsonObject = result === "succeeded"
    ? { succeeded: 1, conditions: [{ type: "Complete", status: "True" }] }
    : { failed: 1, conditions: [{ type: "Failed", status: "True", reason: reason ?? UNFINISHED, message }] };
  const job = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { ...name },
    status: { ...status, startTime, completionTime },
  };
  standIns.add(job);
  return job;
}

/** A Job from a file has no uid either. */
export function isStandIn(job: KubeObject): boolean {
  return standIns.has(job);
}

/** Whether this stands in for a Job that left the cache before it ended. */
export function isLostJob(job: KubeObject): boolean {
  return !job.metadata.uid && conditionOf(job, "Failed")?.reason === UNFINISHED;
}
