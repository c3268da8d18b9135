// Takes a CR's operations as far as they can go in one reconcile. Each move is on record before anything comes of it.
import { randomBytes } from "node:crypto";
import { UserError } from "../../common/errors.ts";
import { recover } from "../../expression/errors.ts";
import { OPERATE_ANNOTATION } from "../../metadata/operate.ts";
import type { Admission } from "../../render/pipeline.ts";
import type { Facts } from "../decide/facts.ts";
import { type Run, withFacts } from "../run.ts";
import { advance } from "./advance.ts";
import type { Move, Situation } from "./move.ts";
import { type Asked, ordersOn, takeOrders } from "./requests.ts";
import { perform } from "./tasks.ts";

/** Then the CR goes to the back of the queue, and its status shows how far it has come. */
const MOST_MOVES = 25;

/** How the children stand after they have been brought in line. */
export type Pass = Pick<Situation, "rendering" | "results">;

export interface Operated {
  /** What the run waits for. */
  readonly waitingFor?: string;
  /** Set where there is more to do at once. */
  readonly recheckMs?: number;
}

/** `first` is the pass that has just been made, and `pass` makes another. */
export async function operate(
  run: Run,
  admission: Admission,
  first: Pass,
  pass: () => Promise<Pass>,
): Promise<Operated> {
  const { writer, records, context: { isDryRun } } = run;
  const isIdle = writer.revision.operations.length === 0 && !records.record.operations && ordersOn(writer).length === 0;
  if (isIdle || isDryRun) return {};
  let last = first;
  const situationIn = (facts: Facts): Situation => (
    { ...last, facts, admission, ledger: records.ledger, revisionId: run.context.id, nonce }
  );

  if (await recordOrders(run, situationIn)) last = await pass();
  for (let moves = 0; moves < MOST_MOVES; moves++) {
    const move = await withFacts(run, (facts) => advance(situationIn(facts)));
    await commit(run, move);
    if (move.rest) return move.rest;
    if (move.task) await records.confirmCurrent();
    const following = move.task && await perform(run, move.task);
    if (following) await commit(run, following);
    if (following?.rest) return following.rest;
    last = await pass();
  }
  return { recheckMs: 1 };
}

/** For a reconcile that has failed, and so has no rendering. Any other request waits for one that gets further. */
export async function abandonIfAsked(run: Run, admission: Admission): Promise<void> {
  const isAbandon = ({ read }: Asked) => recover(() => read().action === "abandon", UserError, () => false);
  if (!ordersOn(run.writer).some(isAbandon) && !run.records.ledger.run?.isAbandoned) return;
  await operate(run, admission, { results: [] }, () => Promise.resolve({ results: [] }));
}

function nonce(): string {
  return randomBytes(4).toString("hex");
}

/** Returns whether any was recorded. The annotation goes only afterwards, so that a crash neither loses nor repeats it. */
async function recordOrders(run: Run, situationIn: (facts: Facts) => Situation): Promise<boolean> {
  const { writer, records, answers } = run;
  const asked = ordersOn(writer);
  if (asked.length === 0 && !records.ledger.taken) return false;
  const move = await withFacts(run, (facts) => takeOrders(situationIn(facts)));
  await commit(run, move);
  for (const { key } of asked) answers.set(key, { refusal: move.refusals.get(key), runs: move.ledger.count });
  const annotated = asked.find(({ key }) => key === OPERATE_ANNOTATION);
  if (annotated) {
    await writer.annotate({ [OPERATE_ANNOTATION]: null });
    const taken = move.ledger.taken?.filter((id) => id !== annotated.id);
    await records.saveLedger({ ...move.ledger, taken: taken?.length ? taken : undefined });
  }
  return asked.length > move.refusals.size;
}

async function commit({ records, reporter }: Run, { ledger, news = [], began }: Move): Promise<void> {
  await records.saveLedger(ledger);
  if (began) reporter.changed("StepStarted", `Began step "${began}" of "${ledger.run!.operation}"`);
  for (const { reason, note, isWarning } of news) {
    if (isWarning) reporter.warn(reason, note);
    else reporter.changed(reason, note);
  }
}
