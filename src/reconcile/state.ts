// The `state` annotation on a CR. Its author can edit it, so nothing in it is trusted.
import {
  asList,
  asObject,
  canonicalJson,
  entriesOf,
  getKey,
  type Json,
  type JsonObject,
  parseJson,
} from "../common/json.ts";
import { keyOf, type KubeObject, type ObjectName } from "../kube/objects.ts";
import type { Marks } from "../plan/marks.ts";
import { conditionOf, hasCondition } from "../plan/readiness.ts";

export type JobRecord = {
  result: "started" | "succeeded" | "failed";
  startTime?: string;
  completionTime?: string;
  reason?: string;
};

export type State = {
  /** `group/Kind` of each kind that may have children. */
  kinds: string[];
  /** By `namespace/name`. */
  jobs: Record<string, JobRecord>;
  /** The extra finalizers that we added, so that they come off even after the Katalog has dropped them. */
  finalizers: string[];
  /** The CR's uid, once its `onDelete` Jobs and its `finalize` hook are done. */
  cleaned?: string;
};

const MOST_KINDS = 100;
/** Records of Jobs that are no longer declared are kept up to this many, in case a name comes back. */
const MOST_PAST_JOBS = 100;

const UNFINISHED = "Deleted";

function texts(value: Json | undefined): string[] {
  return asList(value).filter((item) => typeof item === "string");
}

function textOf(value: Json | undefined): string | undefined {
  return typeof value === "string" ? value.slice(0, 100) : undefined;
}

export function readState(cr: KubeObject, marks: Marks): State {
  let stored: JsonObject = {};
  try {
    stored = asObject(parseJson(cr.metadata.annotations?.[marks.stateAnnotation] ?? "{}"));
  } catch {
    // What can be known from the cluster is written again by the next pass.
  }
  const jobs = entriesOf(asObject(stored.jobs)).flatMap(([key, value]): [string, JobRecord][] => {
    const { result, startTime, completionTime, reason } = asObject(value);
    if (result !== "started" && result !== "succeeded" && result !== "failed") return [];
    return [[key, {
      result,
      startTime: textOf(startTime),
      completionTime: textOf(completionTime),
      reason: textOf(reason),
    }]];
  });
  return {
    kinds: texts(stored.kinds).filter((kind) => /^[a-z0-9.-]*\/\w+$/.test(kind)).slice(0, MOST_KINDS),
    jobs: Object.fromEntries(jobs),
    finalizers: texts(stored.finalizers),
    cleaned: textOf(stored.cleaned),
  };
}

/** Undefined where there is nothing to keep. */
export function formatState({ kinds, jobs, finalizers, cleaned }: State): string | undefined {
  const optional = {
    jobs: Object.keys(jobs).length > 0 ? jobs : undefined,
    finalizers: finalizers.length > 0 ? finalizers : undefined,
    cleaned,
  };
  if (kinds.length === 0 && entriesOf(optional).length === 0) return undefined;
  return `{"v":1,${canonicalJson({ kinds: [...new Set(kinds)].sort(), ...optional }).slice(1)}`;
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
export function boundJobs(jobs: State["jobs"], declared: ReadonlySet<string>): State["jobs"] {
  const past = Object.entries(jobs).filter(([key]) => !declared.has(key))
    .sort(([, a], [, b]) => (b.startTime ?? "").localeCompare(a.startTime ?? ""));
  const dropped = new Set(past.slice(MOST_PAST_JOBS).map(([key]) => key));
  return Object.fromEntries(Object.entries(jobs).filter(([key]) => !dropped.has(key)));
}

/** Stands in for a Job that has been cleaned up. It has no uid, which is how it is told from a real one. */
export function jobFromRecord(name: ObjectName, { result, startTime, completionTime, reason }: JobRecord): KubeObject {
  const message = result === "failed"
    ? reason
    : `it was deleted before it finished. To run it again, remove "${keyOf(name)}" from the state annotation`;
  const status: JsonObject = result === "succeeded"
    ? { succeeded: 1, conditions: [{ type: "Complete", status: "True" }] }
    : { failed: 1, conditions: [{ type: "Failed", status: "True", reason: reason ?? UNFINISHED, message }] };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { ...name },
    status: { ...status, startTime, completionTime },
  };
}

/** Whether this stands in for a Job that left the cache before it ended. */
export function isLostJob(job: KubeObject): boolean {
  return !job.metadata.uid && conditionOf(job, "Failed")?.reason === UNFINISHED;
}
