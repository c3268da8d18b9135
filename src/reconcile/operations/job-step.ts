// A step that runs a Job. The Job's name is recorded before it is made, so each attempt makes one, whatever restarts.
import { UserError } from "../../common/errors.ts";
import { asObject, type JsonObject } from "../../common/json.ts";
import type { StepOf } from "../../compile/operations/operation.ts";
import { recover } from "../../expression/errors.ts";
import { findBuiltinKinds } from "../../kube/builtin-kinds.ts";
import { keyOf, type KubeObject } from "../../kube/objects.ts";
import { conditionOf, hasCondition } from "../../metadata/conditions.ts";
import { isLostJob, isStandIn, recordOf } from "../../metadata/job-records.ts";
import { type Position, standingIn, withStanding } from "../../metadata/ledger.ts";
import { SECRET } from "../../metadata/marks.ts";
import { fitLabel } from "../../metadata/names.ts";
import { recordName } from "../../metadata/record.ts";
import type { Blocker } from "../../render/progress.ts";
import { renderStepJob } from "../../render/render.ts";
import { Budget, fromJson } from "../../template/mod.ts";
import type { Facts } from "../decide/facts.ts";
import type { Attempt } from "./attempt.ts";
import type { JobEnd, Move } from "./move.ts";

type JobAttempt = Attempt<StepOf<"job">>;

export const JOBS = findBuiltinKinds({ group: "batch", kind: "Job" })[0]!;
/** Of one run. Older ones are pruned. */
const MOST_KEPT = 20;
const UNWATCHED_RECHECK_MS = 15_000;

export function hasEnded(job: KubeObject): boolean {
  return recordOf(job).result !== "started";
}

/** The attempt's Job, or what stands in for one that ended and was deleted. Undefined if there is none. */
export function jobOf({ world, lookups }: Facts, { job }: Position): KubeObject | undefined {
  if (!job) return undefined;
  const { uid, ...name } = job;
  const isIt = ({ metadata }: KubeObject) => (uid ?? metadata.uid) === metadata.uid;
  const cached = world.child(JOBS, name);
  if (cached && (isStandIn(cached) ? !isLostJob(cached) : isIt(cached))) return cached;
  // The cache may be behind, and doesn't show a Job that has lost our labels.
  const found = lookups.get(JOBS.resource, name);
  if (!found || !isIt(found)) return undefined;
  world.timeline.wakeAt(world.timeline.now + UNWATCHED_RECHECK_MS);
  return found;
}

export function runJob(attempt: JobAttempt): Move {
  const { situation: { ledger, facts }, run: { at } } = attempt;
  const job = jobOf(facts, at);
  if (!job) return at.job?.uid ? attempt.fails(`Job ${keyOf(at.job)} was deleted before it ended`) : create(attempt);
  if (!hasEnded(job)) {
    return attempt.with({ job: { ...at.job!, uid: job.metadata.uid } }).waitsFor(`Job ${job.metadata.name} to end`);
  }
  const isComplete = hasCondition(job, "Complete");
  if (isComplete && !attempt.isRead("message") && !attempt.isRead("json")) {
    return attempt.succeeds({ job: job.metadata.name });
  }
  return { ledger, task: { is: "read job", job, next: (end) => (isComplete ? succeed : fail)(attempt, job, end) } };
}

function create(attempt: JobAttempt): Move {
  const { situation: { ledger, facts, admission, rendering, nonce }, step, run, run: { operation, at } } = attempt;
  const { revision, world, cr } = facts;
  const name = at.job?.name ?? fitLabel(`${cr.metadata.name}-${operation}-${run.number}-${step.name}-${nonce()}`);
  const subject = { entry: revision.entry, cr: admission.cr, world };
  const job = renderStepJob(revision, { job: step.job, name, scope: attempt.scope }, subject, rendering);
  if (job.live) return attempt.fails(`Job ${keyOf(job.name)} was deleted before it ended`);
  const jobs = [...new Set([...standingIn(ledger, operation).jobs ?? [], keyOf(job.name)])].slice(-MOST_KEPT);
  const intent = { name, namespace: job.name.namespace! };
  const named = attempt.with({ job: intent }, withStanding(ledger, operation, { jobs }));
  return {
    ledger: named.situation.ledger,
    task: {
      is: "create job",
      job,
      next: (outcome) =>
        "refusal" in outcome
          ? refused(named, outcome.refusal)
          : { ledger: named.with({ job: { ...intent, uid: outcome.uid } }).situation.ledger },
    },
  };
}

/** Nothing has run, so a refusal that passes by itself, as for a CRD that is new, is waited out. */
function refused(attempt: JobAttempt, { reason, message, stalled, recheckMs }: Blocker): Move {
  if (stalled || recheckMs === undefined || reason === "NamespaceTerminating") return attempt.fails(message);
  attempt.situation.facts.world.timeline.wakeAt(attempt.now + recheckMs);
  return attempt.waitsFor(`its Job to be accepted. ${message}`);
}

function succeed(attempt: JobAttempt, { metadata }: KubeObject, end: JobEnd): Move {
  if (end.message === undefined) {
    return attempt.givesUp(`Job ${keyOf(metadata)} succeeded, but its termination message can't be read: ${end.lost}`);
  }
  const { facts } = attempt.situation;
  const message = end.message.trim();
  const json = recover(() => fromJson(message, new Budget()), UserError, () => undefined);
  const result: JsonObject = { job: metadata.name, message, json };
  // Whoever can read the record can read the pods beside it, and so has seen the message.
  const isBeside = metadata.namespace === recordName(facts).namespace;
  return attempt.succeeds(isBeside ? result : asObject(facts.mask.value(result)));
}

function fail(attempt: JobAttempt, job: KubeObject, end: JobEnd): Move {
  const { reason = "" } = conditionOf(job, "Failed") ?? {};
  const lead = `Job ${keyOf(job.metadata)} failed`;
  if (end.message === undefined) return attempt.fails(reason ? `${lead}: ${reason}` : lead);
  // Only the Secrets that are the CR's children can be masked.
  const known = attempt.situation.rendering.children.filter(({ live }) => live).map(({ key }) => key);
  const mayQuote = [...end.mounts].every((key) => !key.startsWith(`${SECRET} `) || known.includes(key));
  const code = end.exitCode ? ` with exit code ${end.exitCode}` : "";
  const said = mayQuote ? end.message.trim() : "";
  return attempt.fails(said ? `${lead}${code}: ${said}` : `${lead}${code}. Its pod's log says why`);
}
