// Answers the requests that `ork reconcile`, `ork rerun` and `ork operate` leave on a CR.
import { messageOf } from "../../common/errors.ts";
import { stringifyJson } from "../../common/json.ts";
import { type Answer, requestsFor } from "../../metadata/requests.ts";
import { isSilent, type Report } from "../report.ts";
import type { Run } from "../run.ts";
import { jobsToRerun } from "./rerun.ts";

const LONGEST_MESSAGE = 4096;

function requestsTo({ writer: { cr, marks, revision } }: Run): ReturnType<typeof requestsFor> {
  return revision.manages ? requestsFor(cr, marks) : [];
}

/** Has a reconcile that was asked for try whatever it would put off. Each request is good for one such try. */
export function heedRequests(run: Run): void {
  const { refusals, fights, messages, lookups, stored } = run.memory;
  const keys = requestsTo(run).filter(({ child, answer }) => child === undefined && !answer).map(({ key }) => key);
  const isNew = keys.some((key) => !stored.heeded?.includes(key));
  stored.heeded = keys.length > 0 ? keys : undefined;
  if (!isNew) return;
  run.memory.answers.doubt();
  run.memory.patches.tryAgain();
  refusals.clear();
  fights.allowRepairs();
  messages.clear();
  lookups.forbiddenKinds = undefined;
}

/** For when the status has been written. The command watches the CR, so the answer need only be there for a moment. */
export async function answerRequests(run: Run, report: Report): Promise<Report> {
  const { writer, reporter, signal, context: { store } } = run;
  const requests = requestsTo(run);
  const isOver = !isSilent(report.error) && !signal.aborted && (report.recheckMs !== 0 || !!report.error);
  if (requests.length === 0 || !isOver || !store.get(run.key)) return report;
  try {
    const standing = standingOf(run, report);
    const answers: Record<string, string> = {};
    for (const { key, instance, child, order } of requests.filter(({ answer }) => !answer)) {
      const answer = {
        ...standing,
        ...child !== undefined && await jobsToRerun(run, report, child),
        ...order !== undefined && (run.answers.get(key) ?? { refusal: standing.message ?? "It was not taken" }),
      };
      const [message, refusal] = [answer.message, answer.refusal]
        .map((text) => text && writer.mask.text(text).slice(0, LONGEST_MESSAGE).toWellFormed());
      answers[key] = stringifyJson({ instance, answer: { ...answer, message, refusal } });
    }
    if (Object.keys(answers).length > 0) await writer.annotate(answers);
    await writer.annotate(Object.fromEntries(requests.map(({ key }) => [key, null])));
  } catch (error) {
    if (isSilent(error)) return { ...report, error };
    reporter.warn("NotAnswered", `Cannot answer a command: ${messageOf(error)}`, { once: true });
  }
  return report;
}

function standingOf({ reporter: { blocker } }: Run, { error, findings }: Report): Answer {
  if (error) return { state: "retrying", message: messageOf(error) };
  if (!findings) return { state: "reconciling", message: "It is being deleted, and waits for others' finalizers" };
  return blocker
    ? { state: blocker.stalled ? "stalled" : "reconciling", message: blocker.message }
    : { state: "ready" };
}
