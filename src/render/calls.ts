// Works out `.external` for one render. The World gives the answers, so whether anything is sent is up to it.
import { type JsonObject, setKey } from "../common/json.ts";
import { type LinkedChild, suppliersOf } from "../compile/child-graph.ts";
import type { ExternalCall } from "../compile/external.ts";
import { AwaitsHook, Pending, recover, Stall } from "../expression/errors.ts";
import { type Scope, unmetConditions } from "../expression/evaluate.ts";
import type { Candidate, Subject } from "./candidates.ts";
import { isDecisive } from "./certainty.ts";
import type { HttpAnswer, HttpRequest } from "./http-answer.ts";
import { credentialFor, renderRequest, SecretMissing } from "./http-request.ts";

/** What came of a call whose conditions hold. It has `answer` or `wait`. */
export interface CallOutcome {
  readonly call: ExternalCall;
  readonly request?: HttpRequest;
  readonly answer?: HttpAnswer;
  /** `AwaitsHook` where the call is one that this World doesn't make. */
  readonly wait?: Pending;
  readonly missingSecret?: string;
}

/** It stops a render as a fault in the Katalog does, but the call is tried again. */
export class CallFailed extends Stall {
  override readonly mayPass = true;

  constructor({ name }: ExternalCall, { error }: HttpAnswer) {
    super("CallFailed", `The call "${name}" failed: ${error}`);
  }
}

/** The calls of one render. Each is decided once, in order, as soon as the children that it reads have been named. */
export class Calls {
  /** What templates see as `.external`. */
  readonly answers: JsonObject = {};
  /** The names of which nothing is known, so that not even a `default` applies. */
  readonly unanswered: Set<string>;
  /** The names of those that have failed, or that are skipped only for now. No child goes because of them. */
  readonly doubted = new Set<string>();
  readonly outcomes: CallOutcome[] = [];
  readonly #queue: ExternalCall[];
  readonly #children: readonly LinkedChild[];

  constructor(all: readonly ExternalCall[], wanted: readonly ExternalCall[], children: readonly LinkedChild[]) {
    this.unanswered = new Set(all.map(({ name }) => name));
    this.#queue = [...wanted];
    this.#children = children;
  }

  /** Whether the next call can be decided. Without `named`, all children have been. */
  isDue(named?: ReadonlyMap<LinkedChild, unknown>): boolean {
    return !!this.#queue[0]?.inputs.every((key) => {
      const suppliers = suppliersOf(key, this.#children);
      return !named || (suppliers.length > 0 && suppliers.every((child) => named.has(child)));
    });
  }

  decideNext(scope: Scope, subject: Subject, isLook: boolean): void {
    const call = this.#queue.shift()!;
    const outcome = recover(
      () => this.#outcomeOf(call, scope, subject, isLook),
      Pending,
      (wait): CallOutcome => ({ call, wait }),
    );
    if (outcome) this.outcomes.push(outcome);
    const answer = outcome?.answer;
    if (answer?.error && !call.continuesOnError) this.#queue.length = 0;
    else if (!outcome?.wait) {
      this.unanswered.delete(call.name);
      if (answer) setKey(this.answers, call.name, answer);
      if (answer?.error) this.doubted.add(call.name);
    }
  }

  #outcomeOf(call: ExternalCall, scope: Scope, subject: Subject, isLook: boolean): CallOutcome | undefined {
    const unmet = unmetConditions(call.guard, scope);
    if (unmet.length > 0) {
      const isOff = (condition: (typeof unmet)[number]) => isDecisive(condition, scope);
      if (!unmet.every(isOff) && !unmet.some((one) => call.guard.when.includes(one) && isOff(one))) {
        this.doubted.add(call.name);
      }
      return undefined;
    }
    const request = renderRequest(call, scope);
    const credential = recover(() => credentialFor(call, scope, subject), SecretMissing, (missing) => missing);
    const answer = subject.world.answerTo?.({ call, request, credential, isLook });
    const missingSecret = credential instanceof SecretMissing ? credential.key : undefined;
    return { call, request, answer, missingSecret, wait: answer ? undefined : new AwaitsHook("its answer") };
  }
}

/** The calls that have no answer yet. Throws if one has failed that the render can't go on without. */
export function callsAwaited(
  outcomes: readonly CallOutcome[],
  candidates: ReadonlyMap<LinkedChild, readonly Candidate[]>,
): { call: ExternalCall; wait: Pending }[] {
  return outcomes.flatMap(({ call, answer, wait, missingSecret }) => {
    if (wait) return [{ call, wait }];
    if (!answer!.error || call.continuesOnError) return [];
    // Its token is in a child, which this render may be about to make.
    const own = missingSecret && [...candidates.values()].flat().find(({ target }) => target?.key === missingSecret);
    if (own && !own.target!.live) return [{ call, wait: new Pending(`the Secret ${own.target!.name.name}`) }];
    throw new CallFailed(call, answer!);
  });
}

/** Whether a render needed a call that its World doesn't make. */
export function lacksAnswer({ calls }: { calls: readonly CallOutcome[] }): boolean {
  return calls.some(({ wait }) => wait instanceof AwaitsHook);
}
