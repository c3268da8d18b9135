// Runs Jobs again: the runtime names them, the user's own rights delete them, and `remake` has each made once more.
import { UserError } from "../../common/errors.ts";
import { someOf } from "../../common/numbers.ts";
import { builtinResource } from "../../kube/builtin-kinds.ts";
import { keyOf, type KubeObject } from "../../kube/objects.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { recordOf } from "../../metadata/job-records.ts";
import { OWNER_KEY, ownerOf, REMAKE_ANNOTATION } from "../../metadata/marks.ts";
import type { EndedJob } from "../../metadata/requests.ts";
import { requestsOf } from "../../reconcile/decide/remake-requests.ts";
import { ask, Unanswered } from "./ask.ts";
import { describeCr, follow, type Target, WRITING } from "./target.ts";

export interface Rerun {
  readonly jobs: (EndedJob & { hasStarted: boolean })[];
  /** Why one hasn't started yet, where that is known. */
  readonly delay?: string;
}

const JOBS = builtinResource("Job");
const MOST_NAMED = 10;

/** `word` is a child's id, or a Job's name. Without `all`, it must stand for Jobs of one name. */
export async function rerun(target: Target, word: string, all: boolean): Promise<Rerun> {
  const jobs = await jobsFor(target, word, all);
  const existing: (KubeObject | undefined)[] = [];
  for (const job of jobs) existing.push(await endedJob(target, job));

  const gone: string[] = [];
  let isDeleting: boolean;
  try {
    for (const [index, live] of existing.entries()) {
      if (live) await deleteJob(target, live);
      gone.push(jobs[index]!.name);
    }
  } finally {
    // Whatever stops the rest, a Job that has been deleted must come back.
    isDeleting = gone.length > 0 && await requestRemake(target, gone) === "deleting";
  }

  const delay = isDeleting ? undefined : await ask(target).then(
    (answer) => answer === "gone" ? undefined : answer.message,
    (error) => error instanceof Unanswered ? "No runtime answers just now. The request stays" : Promise.reject(error),
  );
  const results = [];
  for (const job of jobs) results.push({ ...job, hasStarted: !!await target.client.get(JOBS, job) });
  return { jobs: results, delay: results.every(({ hasStarted }) => hasStarted) ? undefined : delay };
}

async function jobsFor(target: Target, word: string, all: boolean): Promise<EndedJob[]> {
  const answer = await ask(target, { child: word });
  const subject = describeCr(target.cr);
  if (answer === "gone") throw new UserError(`${subject} has been deleted`);
  if (answer.refusal) throw new UserError(`Cannot run a Job of ${subject} again. ${answer.refusal}`);
  const { jobs = [] } = answer;
  const names = [...new Set(jobs.map(({ name }) => name))];
  if (all || names.length === 1) return jobs;
  throw new UserError(
    `"${word}" stands for ${names.length} Jobs: ${someOf(names, MOST_NAMED)}. Name one of them, or add --all`,
  );
}

/** The CR's author could have written the answer, so it is no proof that the Job may be deleted. */
async function endedJob({ client, cr }: Target, name: EndedJob): Promise<KubeObject | undefined> {
  const job = await client.get(JOBS, name);
  if (!job) return undefined;
  if (job.metadata.labels?.[OWNER_KEY] !== ownerOf(cr).hash) {
    throw new UserError(`Job ${keyOf(name)} doesn't belong to ${describeCr(cr)}`);
  }
  if (recordOf(job).result === "started") throw new UserError(`Job ${keyOf(name)} is still running`);
  return job;
}

async function deleteJob(target: Target, job: KubeObject): Promise<void> {
  const { metadata } = job;
  if (!await target.client.delete(JOBS, metadata, { uid: metadata.uid })) return;
  if (await follow(target, { resource: JOBS, object: job }, (live) => !live || undefined)) return;
  throw new UserError(
    `Job ${keyOf(metadata)} waits for its finalizers: ${metadata.finalizers?.join(", ")}. ` +
      "Run this again once it has gone",
  );
}

/** An `onDelete` Job needs no request, since it runs until it has succeeded. */
function requestRemake({ client, kind: { resource }, cr }: Target, names: string[]): Promise<"deleting" | undefined> {
  return retryOnConflict(async () => {
    const fresh = await client.get(resource, cr.metadata);
    if (!fresh || fresh.metadata.uid !== cr.metadata.uid || fresh.metadata.deletionTimestamp) return "deleting";
    const annotations = { [REMAKE_ANNOTATION]: [...new Set([...requestsOf(fresh), ...names])].join() };
    const { resourceVersion } = fresh.metadata;
    await client.patch(resource, cr.metadata, { metadata: { resourceVersion, annotations } }, WRITING);
  });
}
