// Carries out the moves of a CR's operations in memory. A case says how each Job and each call ends.
import { UserError } from "../../common/errors.ts";
import { asObject, getKey, getPath, type Json, type JsonObject, stringifyJson, withPath } from "../../common/json.ts";
import { suggestion } from "../../common/suggest.ts";
import { allSteps, statusPathsOf } from "../../compile/operations/operation.ts";
import { type Ledger, ledgerIn } from "../../metadata/ledger.ts";
import { JOB } from "../../metadata/marks.ts";
import type { Result } from "../../reconcile/change.ts";
import { advance } from "../../reconcile/operations/advance.ts";
import type { Move, Situation, Task } from "../../reconcile/operations/move.ts";
import { takeOrders } from "../../reconcile/operations/requests.ts";
import { childKey } from "../../render/candidates.ts";
import { answerOf } from "../../render/http-answer.ts";
import type { FakeCluster, Moment } from "./fake-cluster.ts";

type Pass = ReturnType<FakeCluster["reconcile"]>;

export interface Script {
  /** By the step's name: one result, or a list with one for each attempt or element. */
  readonly results?: JsonObject;
  /** Every child is ready as soon as it is written, and every step succeeds. */
  readonly allReady?: boolean;
}

const MOST_MOVES = 5000;

export class FakeOperations {
  /** The steps that have begun, and the requests that were refused. Whoever reads them empties them. */
  readonly ran: string[] = [];
  readonly refusals: string[] = [];
  readonly #cluster: FakeCluster;
  /** How many results each step of each run has used. */
  readonly #used = new Map<string, number>();
  /** By the Job's name. */
  readonly #messages = new Map<string, string>();
  #step = "";
  #jobs = 0;

  constructor(cluster: FakeCluster) {
    this.#cluster = cluster;
  }

  get ledger(): Ledger {
    return ledgerIn(this.#cluster.record);
  }

  /** A case may begin with fields that earlier runs have set. */
  assumeStatus({ revision, admission: { stored } }: Moment): void {
    const status = statusPathsOf(revision.operations)
      .reduce((status, path) => withPath(status, path, getPath(stored.status, path)), this.ledger.status);
    if (revision.operations.length > 0) this.#save({ ...this.ledger, status });
  }

  /** Lets the same request count again. */
  forgetRequests(): void {
    if (this.ledger.taken) this.#save({ ...this.ledger, taken: undefined });
  }

  /** One reconcile, with as many moves as can be made. `passes` gets the results of each. */
  reconcile(moment: Moment, script: Script, passes: (readonly Result[])[]): Pass & { waitingFor?: string } {
    const { admission, revision } = moment;
    checkNames(script, moment);
    const pass = () => {
      const made = this.#cluster.reconcile(moment, !!script.allReady);
      passes.push(made.results);
      return made;
    };
    let last = pass();
    if (revision.operations.length === 0) return last;
    const situation = (): Situation => ({
      ...{ admission, ledger: this.ledger, results: last.results, isSimulated: true },
      facts: this.#cluster.factsOf(moment),
      rendering: last.goal.is === "converge" ? last.goal.rendering : undefined,
      nonce: () => String(++this.#jobs),
    });
    const { ledger, refusals } = takeOrders(situation());
    this.refusals.push(...refusals.values());
    this.#save(ledger);

    for (let moves = 0; moves < MOST_MOVES; moves++) {
      last = pass();
      this.#endJob(script);
      const move = advance(situation());
      this.#save(move.ledger);
      if (move.began) this.ran.push(this.#step = move.began);
      const following = move.task && this.#perform(move.task, moment, script, passes);
      if (following) this.#save(following.ledger);
      const rest = move.rest ?? following?.rest;
      if (rest) return { ...last, facts: this.#cluster.factsOf(moment), ...rest };
    }
    throw new UserError("Its operations never come to rest");
  }

  #save(ledger: Ledger): void {
    this.#cluster.record = { ...this.#cluster.record, operations: ledger };
  }

  /** The result of the present attempt. Undefined while it is to go on running. */
  #takeResult({ results, allReady }: Script): JsonObject | undefined {
    const key = `${this.ledger.run!.number} ${this.#step}`;
    const [given, used] = [[getKey(results, this.#step) ?? []].flat(), this.#used.get(key) ?? 0];
    const result: Json | undefined = given[Math.min(used, given.length - 1)] ?? (allReady ? "succeeded" : "running");
    if (result === "running") return undefined;
    this.#used.set(key, used + 1);
    return result === "failed" ? { failed: true } : asObject(result);
  }

  #endJob(script: Script): void {
    const { job, stop } = this.ledger.run?.at ?? {};
    const result = job && !stop && !this.#messages.has(job.name) ? this.#takeResult(script) : undefined;
    if (!job || !result) return;
    this.#messages.set(job.name, textOf(result.message));
    const conditions = [{ type: result.failed ? "Failed" : "Complete", status: "True" }];
    this.#cluster.setStatus(childKey(JOB, job), { conditions });
  }

  #perform(task: Task, moment: Moment, script: Script, passes: (readonly Result[])[]): Move | undefined {
    if (task.is === "stop job") return void this.#cluster.forget(childKey(JOB, task.job.metadata));
    if (task.is === "read job") {
      return task.next({ message: this.#messages.get(task.job.metadata.name) ?? "", exitCode: 1, mounts: new Set() });
    }
    if (task.is === "create job") {
      passes.push([this.#cluster.create(moment, task.job)]);
      return task.next({ uid: task.job.key });
    }
    const result = this.#takeResult(script);
    if (!result) return { ledger: this.ledger, rest: { waitingFor: 'an answer, which the case\'s "results" lack' } };
    return task.next(answerOf(task.call, Number(result.status ?? (result.failed ? 500 : 200)), textOf(result.body)));
  }
}

function textOf(value: Json | undefined): string {
  return typeof value === "object" && value ? stringifyJson(value) : String(value ?? "");
}

/** A misspelt name would leave its step running for ever. */
function checkNames({ results = {} }: Script, { revision }: Moment): void {
  const names = revision.operations.flatMap(allSteps).filter(({ is }) => is === "job" || is === "http").map((
    { name },
  ) => name);
  const unknown = Object.keys(results).find((name) => !names.includes(name));
  if (unknown === undefined) return;
  throw new UserError(`"results" names no job or http step "${unknown}". ${suggestion(unknown, names) ?? ""}`.trim());
}
