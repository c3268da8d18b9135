// Tells `ork rerun` which Jobs a word stands for. It changes nothing: the command deletes them with its user's rights.
import { someOf } from "../../common/numbers.ts";
import { nearest } from "../../common/suggest.ts";
import { type ChildDeclaration, declaredKind } from "../../compile/child-declaration.ts";
import { recordOf } from "../../metadata/job-records.ts";
import { JOB } from "../../metadata/marks.ts";
import type { Answer } from "../../metadata/requests.ts";
import { type Child, describe } from "../../render/child.ts";
import { renderCleanup } from "../../render/render.ts";
import { cachedOwned } from "../decide/owned.ts";
import type { Report } from "../report.ts";
import { factsOf, type Run, withFacts } from "../run.ts";
import { admit } from "./admit.ts";

const MOST_LISTED = 30;
const LONGEST_QUOTE = 80;

export async function jobsToRerun(run: Run, report: Report, word: string): Promise<Pick<Answer, "jobs" | "refusal">> {
  const children = await childrenOf(run, report);
  if (typeof children === "string") return { refusal: children };
  const byId = children.filter((child) => idsOf(child).includes(word));
  const named = byId.length > 0 ? byId : children.filter(({ name }) => name.name === word);
  const jobs = named.filter(({ groupKind }) => groupKind === JOB);
  const refusal = jobs.length === 0
    ? whyNoJob(run, children, word, named[0])
    : jobs.map((job) => obstacleTo(run, job, children)).find(Boolean);
  return refusal ? { refusal } : { jobs: jobs.map(({ name }) => ({ name: name.name, namespace: name.namespace! })) };
}

/** The children that would be made if they were missing, or why none would. */
async function childrenOf(run: Run, { children, findings }: Report): Promise<readonly Child[] | string> {
  if (!run.writer.cr.metadata.deletionTimestamp) {
    return findings?.scope && children ? children : `No Job can start just now: ${findings?.blocker?.message}`;
  }
  if (!findings || run.records.record.cleaned) return "It is being deleted, and has no cleanup left to run";
  const { cr } = await admit(run);
  return await withFacts(run, ({ revision, world }) => renderCleanup(revision, cr, world).children)
    .catch(() => `No Job can start just now: ${findings.blocker?.message}`);
}

function idsOf({ candidates }: Child): string[] {
  return candidates.flatMap(({ declaration }) => declaration.id ?? []);
}

function obstacleTo({ writer: { cr, mask } }: Run, job: Child, children: readonly Child[]): string | undefined {
  const { live, name: { name } } = job;
  if (mask.text(name) !== name) return `The name of ${describe(job)} comes from a Secret, so it can't be given out`;
  if (!live) return `${describe(job)} has not run yet`;
  // `remake` goes by name alone, and would give a lost Secret of that name a new value.
  const namesake = children.find((other) => other.name.name === name && other.options.once && !other.live);
  if (namesake) return `${describe(namesake)} has the same name and is missing, so it would be made anew too`;
  const { result } = recordOf(live);
  if (result === "started") return `${describe(job)} is still running`;
  if (result === "succeeded" && cr.metadata.deletionTimestamp) {
    return `${describe(job)} has succeeded, and an onDelete Job runs again only if it has failed`;
  }
}

function whyNoJob(run: Run, children: readonly Child[], word: string, named: Child | undefined): string {
  const { revision, cr } = run.writer;
  const quoted = JSON.stringify(word.slice(0, LONGEST_QUOTE));
  const jobs = children.filter(({ groupKind }) => groupKind === JOB);
  const listed = jobs.map((job) => [job.name.name, ...idsOf(job).map((id) => `(id ${id})`)].join(" "));
  const known = jobs.length > 0 ? `Its Jobs are: ${someOf(listed, MOST_LISTED)}` : "It has no Jobs";
  const hasId = ({ id }: ChildDeclaration) => id === word;
  const [regular, cleanup] = [revision.children.find(hasId), revision.onDelete.jobs.find(hasId)];
  const kind = named?.kind.resource.kind ?? (regular && declaredKind(regular)?.kind);
  if (kind && kind !== "Job") return `${quoted} is of the kind ${kind}, and only a Job can run again. ${known}`;

  const isOwned = cachedOwned(factsOf(run)).some((job) => job.groupKind === JOB && job.live.metadata.name === word);
  const isDeleting = !!cr.metadata.deletionTimestamp;
  if (cleanup && !isDeleting) return `${quoted} is an onDelete Job, which runs when the ${cr.kind} is deleted`;
  if (!cleanup && (regular || isOwned) && isDeleting) return `It is being deleted, so only onDelete Jobs run. ${known}`;
  if (regular || cleanup || isOwned) {
    return `${quoted} would not start, since the Katalog doesn't call for it now: see its "when" or "forEach". ${known}`;
  }
  const close = nearest(word, jobs.flatMap((job) => [...idsOf(job), job.name.name]));
  return `It has no child ${quoted}. ${close ? `Did you mean "${close}"? ` : ""}${known}`;
}
