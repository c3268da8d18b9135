// Makes sure that a Job runs once, even if it is cleaned up before any reconcile has seen how it ended.
import { keyOf, type KubeObject, type ObjectName } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { boundJobs, jobFromRecord, type JobRecord, type JobRecords, recordOf } from "../../metadata/job-records.ts";
import { JOB } from "../../metadata/marks.ts";
import type { CrRecord } from "../../metadata/record.ts";
import { refersToNamesake } from "../../metadata/references.ts";
import { commandOn } from "../../metadata/requests.ts";
import type { Child } from "../../render/child.ts";

/** One CR's Jobs that are no longer in the cache. Job records are by `namespace/name`. */
export class JobHistory {
  /** The last state of each Job that was deleted, until it is in the CR's record. */
  #gone: Map<string, JobRecord> | undefined;
  /** The keys of unfinished Jobs that the server has confirmed to be gone. */
  #lost: Set<string> | undefined;

  noteGone(job: KubeObject): void {
    (this.#gone ??= new Map()).set(keyOf(job.metadata), recordOf(job));
  }

  noteLost(key: string): void {
    (this.#lost ??= new Set()).add(key);
  }

  isLost(key: string): boolean {
    return !!this.#lost?.has(key);
  }

  /** What a render sees in place of a Job that has gone. */
  standIn(
    { cr, kind }: { cr: KubeObject; kind: KindInfo },
    { jobs }: CrRecord,
    name: ObjectName,
  ): KubeObject | undefined {
    const record = this.#gone?.get(keyOf(name)) ?? jobs[keyOf(name)];
    // A cleanup Job runs until it has succeeded once, so deleting a failed one is how it is retried.
    if (!record || (cr.metadata.deletionTimestamp && record.result !== "succeeded")) return undefined;
    return jobFromRecord(name, record, commandOn("rerun", kind.resource, cr, name.name));
  }

  /** `jobs` without the named ones, which may then run again. */
  without(jobs: JobRecords, names: readonly string[]): JobRecords {
    for (const name of names) this.#gone?.delete(name);
    return Object.fromEntries(Object.entries(jobs).filter(([name]) => !names.includes(name)));
  }

  /** Hands `save` the records with the present state of each Job, if the CR has any Jobs. */
  async record(
    cr: KubeObject,
    children: readonly Child[],
    known: JobRecords,
    save: (jobs: JobRecords) => Promise<void>,
  ): Promise<void> {
    const jobs = children.filter(({ groupKind }) => groupKind === JOB);
    for (const lost of this.#lost ?? []) if (!jobs.some(({ key }) => key === lost)) this.#lost!.delete(lost);
    const gone = [...this.#gone ?? []];
    if (jobs.length + gone.length === 0) return;
    // The cache may still show the Job of an earlier CR of this name.
    const live = jobs.flatMap(({ name, live }) =>
      live?.metadata.uid && !refersToNamesake(cr, live) ? [[keyOf(name), recordOf(live)] as const] : []
    );
    const declared = new Set(jobs.map(({ name }) => keyOf(name)));
    await save(boundJobs({ ...known, ...Object.fromEntries([...gone, ...live]) }, declared));
    for (const [name, record] of gone) if (this.#gone!.get(name) === record) this.#gone!.delete(name);
  }
}
