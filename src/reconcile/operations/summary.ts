// What a CR's operations mean for its status. It is pure.
import { formatTime } from "../../common/calendar.ts";
import { getPath, type JsonObject, withPath } from "../../common/json.ts";
import { type Operation, statusPathsOf } from "../../compile/operations/operation.ts";
import { type Ledger, ledgerIn, standingIn } from "../../metadata/ledger.ts";
import { commandOn } from "../../metadata/requests.ts";
import { type Blocker, blockerOfStall, mainBlocker } from "../../render/progress.ts";
import type { Rendering } from "../../render/render.ts";
import type { OperationsInStatus } from "../../render/status.ts";
import type { Facts, Parent } from "../decide/facts.ts";
import { isUnsettled, presentValue } from "../decide/holds.ts";
import { type Due, outlookOf } from "./triggers.ts";
import { describeChange, describeFailure } from "./words.ts";

/** What only a reconcile that has come as far as the operations can tell. */
export interface OperationsSummary {
  readonly blocker?: Blocker;
  /** What the run's step waits for. */
  readonly waitingFor?: string;
  readonly due: readonly Due[];
}

export function summariseOperations(facts: Facts, rendering: Rendering, waitingFor?: string): OperationsSummary {
  const { due, faults } = outlookOf(facts, rendering);
  const blockers = facts.revision.operations.map((operation) =>
    blockerOf(facts, operation, rendering, due, waitingFor)
  );
  return { blocker: mainBlocker([...faults.map(blockerOfStall), ...blockers]), waitingFor, due };
}

/** A spec isn't applied until its change has succeeded. A rotation counts only once it is stuck. */
function blockerOf(
  facts: Facts,
  operation: Operation,
  rendering: Rendering,
  allDue: readonly Due[],
  waitingFor: string | undefined,
): Blocker | undefined {
  const { name, trigger } = operation;
  const ledger = ledgerIn(facts.record);
  const isChange = trigger?.is === "change";
  if (ledger.run?.operation === name) {
    return isChange ? { reason: "OperationRunning", message: describeProgress(facts, ledger, waitingFor) } : undefined;
  }
  if (!isUnsettled(facts, operation, rendering)) return undefined;
  const { subject = "", value, failure } = standingIn(ledger, name);
  const change = describeChange(subject, value, presentValue(operation, rendering));
  const due = allDue.find((one) => one.operation === operation);
  if (due) {
    const message = `The operation "${name}", for ${change}, is waiting for ${due.obstacle ?? "its turn"}`;
    return isChange ? { reason: "OperationWaiting", message } : undefined;
  }
  const command = (...flags: string[]) => commandOn("operate", facts.kind.resource, facts.cr, name, ...flags);
  const lead = failure ? describeFailure(name, failure) : `The operation "${name}" was abandoned`;
  const message =
    `${lead.replace(/\.$/, "")}. So ${change} isn't applied. ${isChange ? "Put the old value back, or run" : "Run"}: ` +
    command(...failure ? ["--retry"] : []);
  return { reason: "OperationFailed", message, stalled: true };
}

function stepOf({ revision }: Pick<Parent, "revision">, { run }: Ledger): string | undefined {
  const operation = revision.operations.find(({ name, digest }) => name === run?.operation && digest === run.digest);
  return run && run.phase !== "ending" ? operation?.[run.phase][run.at.step]?.name : undefined;
}

export function describeProgress(parent: Pick<Parent, "revision">, ledger: Ledger, waitingFor?: string): string {
  const step = stepOf(parent, ledger);
  const lead = `The operation "${ledger.run!.operation}" is ${step ? `at step "${step}"` : "ending"}`;
  return waitingFor ? `${lead}, and is waiting for ${waitingFor}` : lead;
}

/** `status.operations`. Undefined where there is nothing to tell. */
export function runsOf(
  parent: Pick<Parent, "revision">,
  ledger: Ledger,
  summary?: OperationsSummary,
): JsonObject | undefined {
  const { run, recent, standings } = ledger;
  const sentence = (what: string | undefined) => what && `Waiting for ${what}`;
  const current = run && {
    ...{ name: run.operation, run: run.number, trigger: run.trigger, startedAt: formatTime(run.startedAt) },
    step: stepOf(parent, ledger),
    attempt: run.at.failures && run.at.failures + 1,
    failedStep: run.failure?.step,
    message: sentence(summary?.waitingFor),
  };
  const waiting = Object.entries(standings).filter(([, { due }]) => due).map(([name, { due }]) => (
    { name, trigger: due, message: sentence(summary?.due.find(({ operation }) => operation.name === name)?.obstacle) }
  )).sort((a, b) => a.name < b.name ? -1 : 1);
  const past = recent.map(({ operation, number, trigger, startedAt, endedAt, result, step, error }) => ({
    ...{ name: operation, run: number, trigger, result, step, message: error },
    ...{ startedAt: formatTime(startedAt), endedAt: formatTime(endedAt) },
  }));
  if (!current && waiting.length + past.length === 0) return undefined;
  return { current, waiting: waiting.length > 0 ? waiting : undefined, recent: past.length > 0 ? past : undefined };
}

export function operationsInStatus(
  parent: Pick<Parent, "revision" | "mask">,
  ledger: Ledger,
  summary?: OperationsSummary,
): OperationsInStatus | undefined {
  const { revision: { operations }, mask } = parent;
  if (operations.length === 0) return undefined;
  const paths = statusPathsOf(operations);
  const set = paths.reduce<JsonObject>((fields, path) => withPath(fields, path, getPath(ledger.status, path)), {});
  const masked = (text: string | undefined) => text && mask.text(text);
  const told = summary && { ...summary, waitingFor: masked(summary.waitingFor) };
  const failures = operations.flatMap(({ name }) => {
    const { failure } = standingIn(ledger, name);
    return failure ? [describeFailure(name, failure)] : [];
  });
  return {
    paths: [...paths, ["operations"]],
    fields: { ...set, operations: runsOf(parent, ledger, told) },
    failure: failures.join(". ") || undefined,
  };
}
