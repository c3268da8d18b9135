// Records what people ask of a CR's operations. It is pure.
import { UserError } from "../../common/errors.ts";
import { shortHash } from "../../common/hash.ts";
import { jsonEqual } from "../../common/json.ts";
import { suggestion } from "../../common/suggest.ts";
import { type Operation, subjectOf } from "../../compile/operations/operation.ts";
import { quote } from "../../katalog/diagnostics.ts";
import { type Ledger, standingIn, withStanding } from "../../metadata/ledger.ts";
import { OPERATE_ANNOTATION, type Order, orderIn, parseOrder } from "../../metadata/operate.ts";
import { requestsFor } from "../../metadata/requests.ts";
import type { Parent } from "../decide/facts.ts";
import { isUnsettled, presentValue } from "../decide/holds.ts";
import type { Move, News, Situation } from "./move.ts";
import { answered } from "./triggers.ts";

export interface Asked {
  /** The annotation that holds it. */
  readonly key: string;
  /** Tells it from an earlier request under the same key. */
  readonly id: string;
  read(): Order;
}

/** An entry without operations leaves the annotation alone, since it may be meant for another runtime. */
export function ordersOn({ cr, marks, revision }: Pick<Parent, "cr" | "marks" | "revision">): Asked[] {
  const text = revision.operations.length > 0 ? cr.metadata.annotations?.[OPERATE_ANNOTATION] : undefined;
  const commands = requestsFor(cr, marks).filter(({ order, answer }) => order !== undefined && !answer);
  return [
    ...text === undefined ? [] : [{ key: OPERATE_ANNOTATION, id: shortHash(text), read: () => parseOrder(text) }],
    ...commands.map(({ key, order }) => ({ key, id: key, read: () => orderIn(order) })),
  ];
}

/** `refusals` says why, by the annotation's key. */
export function takeOrders(situation: Situation): Move & { refusals: ReadonlyMap<string, string> } {
  const asked = ordersOn(situation.facts);
  const refusals = new Map<string, string>();
  const news: News[] = [];
  const taken = situation.ledger.taken?.filter((id) => asked.some((one) => one.id === id)) ?? [];
  let { ledger } = situation;
  for (const { key, id, read } of asked.filter(({ id }) => !taken.includes(id))) {
    try {
      const order = read();
      ledger = take({ ...situation, ledger }, order);
      taken.push(id);
      const note = `Recorded a request to ${order.action ?? "run"} the operation ${quote(order.operation)}`;
      news.push({ reason: "OperationRequested", note });
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      refusals.set(key, error.message);
      news.push({ reason: "OperationRefused", note: `Refused a request: ${error.message}`, isWarning: true });
    }
  }
  return { ledger: { ...ledger, taken: taken.length > 0 ? taken : undefined }, news, refusals };
}

function take(situation: Situation, { operation: name, action, parameters = {} }: Order): Ledger {
  const { facts: { revision: { operations }, cr }, ledger, admission: { denial } } = situation;
  const { run } = ledger;
  if (action && Object.keys(parameters).length > 0) throw new UserError(`--${action} takes no parameters`);
  if (action === "abandon" && run?.operation === name) {
    const stop = run.at.stop ?? { why: "it was abandoned", since: situation.facts.world.timeline.now };
    const isAbandoned = run.phase === "steps" || run.isAbandoned;
    return { ...ledger, run: { ...run, isAbandoned, at: { ...run.at, stop } } };
  }
  const operation = operations.find((one) => one.name === name);
  if (!operation) {
    const names = operations.map(({ name }) => name);
    const hint = suggestion(name, names) ?? (names.length > 0 ? `There are: ${names.join(", ")}` : "It has none");
    throw new UserError(`${cr.kind} has no operation ${quote(name)}. ${hint}`);
  }
  if (action === "abandon") return abandon(situation, operation);
  if (cr.metadata.deletionTimestamp) throw new UserError("It is being deleted, so nothing more starts");
  if (denial) throw new UserError(`Its spec is denied, so nothing starts. ${denial.message}`);
  if (action === "skip") return skip(situation, operation);

  const { failure, request } = standingIn(ledger, name);
  if (action === "retry" && (!failure || run?.operation === name)) {
    throw new UserError(`${quote(name)} ${failure ? "is running" : "hasn't failed"}, so there is nothing to retry`);
  }
  const given = action === "retry" ? failure!.parameters : checked(parameters, operation);
  if (request && !jsonEqual(request.parameters, given)) {
    throw new UserError(
      `A request for ${quote(name)} with other parameters is waiting. Abandon it, or ask again later`,
    );
  }
  return withStanding(ledger, name, { request: { parameters: given }, due: "request" });
}

function checked(given: Record<string, string>, { name, parameters }: Operation): Record<string, string> {
  const unknown = parameters && Object.keys(given).find((key) => !parameters.includes(key));
  if (unknown === undefined) return given;
  const hint = suggestion(unknown, parameters!) ?? `It takes ${parameters!.join(", ") || "none"}`;
  throw new UserError(`No step of ${quote(name)} reads the parameter ${quote(unknown)}. ${hint}`);
}

function abandon({ facts, ledger, rendering }: Situation, operation: Operation): Ledger {
  const standing = standingIn(ledger, operation.name);
  if (!standing.due && !standing.failure) {
    throw new UserError(`${quote(operation.name)} isn't running, waiting or failed, so there is nothing to abandon`);
  }
  const declined = rendering && isUnsettled(facts, operation, rendering)
    ? presentValue(operation, rendering)
    : standing.declined;
  const dropped = standing.due ? answered(facts, operation, rendering?.scope, standing) : standing;
  return withStanding(ledger, operation.name, { ...dropped, failure: undefined, declined });
}

function skip({ facts, ledger, rendering }: Situation, operation: Operation): Ledger {
  const { name } = operation;
  if (!subjectOf(operation)) throw new UserError('Only a "change" or a "rotation" can be skipped. Use --abandon');
  if (ledger.run?.operation === name) throw new UserError(`${quote(name)} is running. Abandon it first`);
  if (!rendering) throw new UserError("It can't be rendered just now. Its status says why");
  if (!isUnsettled(facts, operation, rendering)) throw new UserError(`${subjectOf(operation)} hasn't changed`);
  const cleared = { declined: undefined, failure: undefined, request: undefined, due: undefined };
  return withStanding(ledger, name, { ...cleared, value: presentValue(operation, rendering) });
}
