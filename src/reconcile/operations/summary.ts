// What a CR's operations mean for its status. It is pure.
import { getPath, type JsonObject, withPath } from "../../common/json.ts";
import { type Operation, statusPathsOf } from "../../compile/operations/operation.ts";
import { type Ledger, ledgerIn, standingIn } from "../../metadata/ledger.ts";
import { commandOn } from "../../metadata/requests.ts";
import { type Blocker, blockerOfStall, mainBlocker } from "../../render/progress.ts";
import type { Rendering } from "../../render/render.ts";
import type { OperationsInStatus } from "../../render/status.ts";
import type { Facts, Parent } from "../decide/facts.ts";
import { isUnsettled, presentValue } from "../decide/holds.ts";
import type { Due } from "./move.ts";
import { runsOf, stepOf, type Waits } from "./runs.ts";
import { outlookOf } from "./triggers.ts";
import { describeChange, describeFailure } from "./words.ts";

export interface OperationsSummary extends Waits {
  readonly blocker?: Blocker;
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
  const { value, failure } = standingIn(ledger, name);
  const change = describeChange(operation, value, presentValue(operation, rendering));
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

export function describeProgress(parent: Pick<Parent, "revision">, ledger: Ledger, waitingFor?: string): string {
  const step = stepOf(parent, ledger);
  const lead = `The operation "${ledger.run!.operation}" is ${step ? `at step "${step}"` : "ending"}`;
  return waitingFor ? `${lead}, and is waiting for ${waitingFor}` : lead;
}

export function operationsInStatus(
  parent: Pick<Parent, "revision" | "mask">,
  ledger: Ledger,
  summary?: OperationsSummary,
): OperationsInStatus | undefined {
  const { operations } = parent.revision;
  if (operations.length === 0) return undefined;
  const paths = statusPathsOf(operations);
  const set = paths.reduce<JsonObject>((fields, path) => withPath(fields, path, getPath(ledger.status, path)), {});
  const failures = operations.flatMap(({ name }) => {
    const { failure } = standingIn(ledger, name);
    return failure ? [describeFailure(name, failure)] : [];
  });
  return {
    paths: [...paths, ["operations"]],
    fields: { ...set, operations: runsOf(parent, ledger, summary) },
    failure: failures.join(". ") || undefined,
  };
}
