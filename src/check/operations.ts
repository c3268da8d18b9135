// Type-checks an entry's operations, and says what their templates see.
import { checkLiterals } from "../compile/check-literals.ts";
import type { LinkedChild } from "../compile/child-graph.ts";
import { allSteps, type Operation, type Step } from "../compile/operations/operation.ts";
import type { Revision } from "../compile/revision.ts";
import { ANY, BOOLEAN, type FieldType, INTEGER, listOf, mapOf, objectOf, STRING, typeAt } from "../kube/field-type.ts";
import type { CheckContext } from "./context.ts";
import { checkHttpCall } from "./http-call.ts";
import { type Shape, shapeOf, withMembers } from "./shape.ts";
import { checkGuard, checkLoop, checkPath, checkValue } from "./values.ts";

/** What the checks of children and of the status know already. */
export interface Siblings {
  checkChild(child: LinkedChild, context: CheckContext): void;
  typeOf(child: LinkedChild): FieldType;
  /** The type of a field of the status, which is reported if there is no room for it. */
  statusType(path: readonly string[], origin: Step["origin"]): FieldType | undefined;
}

const RESULTS: Readonly<Record<string, Record<string, FieldType>>> = {
  job: { job: STRING, message: STRING, json: ANY },
  http: { status: INTEGER, body: STRING, json: ANY },
};

function typeOfValue({ trigger }: Operation, cr: FieldType): FieldType {
  return trigger?.is === "change" ? typeAt(cr, trigger.path) ?? ANY : trigger?.is === "rotation" ? INTEGER : ANY;
}

export function shapeOfOperations({ operations }: Revision, cr: FieldType): Shape | undefined {
  if (operations.length === 0) return undefined;
  const types = operations.map((operation) =>
    [operation.name, objectOf({ state: STRING, lastSuccess: STRING, value: typeOfValue(operation, cr) })] as const
  );
  return shapeOf(objectOf(Object.fromEntries(types)), ".operations");
}

export function checkOperation(
  operation: Operation,
  revision: Revision,
  siblings: Siblings,
  context: CheckContext,
): void {
  const { trigger, guard } = operation;
  if (trigger?.is === "change") checkPath(trigger.path, context.root, trigger, context);
  if (trigger?.is === "schedule") checkValue(trigger.schedule, ANY, { ...context, lenient: true });
  if (trigger?.is === "when") checkGuard({ when: trigger.conditions, anyOf: [] }, context);
  // They held when the run began, which is the best that can be said of an optional field.
  const started = checkGuard(guard, context);
  const value = typeOfValue(operation, context.root.type);
  const fields = {
    ...{ name: STRING, run: INTEGER, trigger: STRING, startedAt: STRING, parameters: mapOf(STRING) },
    ...{ from: value, to: value },
  };
  const results: Record<string, FieldType> = {};
  for (const step of allSteps(operation)) {
    const failure = operation.onFailure.includes(step) && { failedStep: STRING, error: STRING };
    const root = withMembers(started.root, {
      operation: shapeOf(objectOf({ ...fields, ...failure }), ".operation"),
      steps: shapeOf(objectOf(results), ".steps"),
    });
    checkStep(step, revision, siblings, checkGuard(step.guard, checkLoop(step.forEach, { ...started, root })));
    const result = objectOf({ skipped: BOOLEAN, ...RESULTS[step.is] });
    results[step.name] = step.forEach ? listOf(result) : result;
  }
}

function checkStep(step: Step, { children }: Revision, siblings: Siblings, context: CheckContext): void {
  if (step.is === "job") siblings.checkChild(step.job, context);
  else if (step.is === "http") checkHttpCall(step.call, context);
  else if (step.is === "until") checkGuard({ when: step.conditions, anyOf: [] }, context);
  else if (step.is === "set") {
    const child = children.find(({ id }) => id === step.child);
    const type = child ? siblings.typeOf(child) : ANY;
    checkValue(step.only, STRING, context);
    checkLiterals(step.patch, type, context.diagnostics, true);
    checkValue(step.patch, type, context);
  } else {
    for (const { path, value } of step.fields) {
      const type = siblings.statusType(path, value.origin) ?? ANY;
      checkLiterals(value, type, context.diagnostics);
      checkValue(value, type, context);
    }
  }
}
