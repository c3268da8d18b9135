// An operation, as it is compiled.
import type { Place } from "../../expression/errors.ts";
import {
  type Condition,
  type Guard,
  guardReads,
  type Loop,
  type Path,
  readsOf,
  type Value,
} from "../../expression/expression.ts";
import { childReads, type LinkedChild } from "../child-graph.ts";
import type { HttpCall } from "../http/call.ts";

export interface Operation extends Place {
  readonly name: string;
  readonly trigger?: Trigger;
  /** When it may start. */
  readonly guard: Guard;
  /** The ids of children. */
  readonly holds: readonly string[];
  readonly steps: readonly Step[];
  readonly onFailure: readonly Step[];
  /** The names that its steps read. Undefined where they may read any. */
  readonly parameters?: readonly string[];
  /** Of its steps as they are written, so that a run can tell whether they are still the ones that it began with. */
  readonly digest: string;
}

export type Trigger =
  & Place
  & (
    | { readonly is: "change"; readonly path: Path }
    | { readonly is: "schedule"; readonly schedule: Value }
    | { readonly is: "when"; readonly conditions: readonly Condition[] }
    | { readonly is: "rotation"; readonly id: string }
  );

export type Step = Place & Action & {
  readonly name: string;
  readonly guard: Guard;
  readonly forEach?: Loop;
  readonly timeoutMs?: number;
  readonly retries: number;
};

export type Action =
  | { readonly is: "job"; readonly job: LinkedChild }
  | { readonly is: "set"; readonly child: string; readonly only?: Value; readonly patch: Value }
  | { readonly is: "until"; readonly conditions: readonly Condition[] }
  | { readonly is: "http"; readonly call: HttpCall }
  | { readonly is: "status"; readonly fields: readonly { readonly path: Path; readonly value: Value }[] };

export type StepOf<Is extends Action["is"]> = Step & { readonly is: Is };

export function allSteps({ steps, onFailure }: Pick<Operation, "steps" | "onFailure">): Step[] {
  return [...steps, ...onFailure];
}

export function stepsOf<Is extends Action["is"]>(operations: readonly Operation[], is: Is): StepOf<Is>[] {
  return operations.flatMap(allSteps).filter((step): step is StepOf<Is> => step.is === is);
}

/** The children, with the Jobs of `onDelete` and of steps. */
export function everyChild(
  { children, onDelete, operations }: {
    children: readonly LinkedChild[];
    onDelete: { jobs: readonly LinkedChild[] };
    operations: readonly Operation[];
  },
): LinkedChild[] {
  return [...children, ...onDelete.jobs, ...stepsOf(operations, "job").map(({ job }) => job)];
}

/** The fields of the status that steps set. */
export function statusPathsOf(operations: readonly Operation[]): Path[] {
  return stepsOf(operations, "status").flatMap(({ fields }) => fields.map(({ path }) => path));
}

/** What a `change` or `rotation` trigger follows, such as `spec.version`. Other triggers have no value to settle. */
export function subjectOf({ trigger }: Operation): string | undefined {
  if (trigger?.is === "rotation") return `the Secret "${trigger.id}"`;
  return trigger?.is === "change" ? trigger.path.join(".") : undefined;
}

export function stepReads(step: Step): Path[] {
  return [...guardReads(step.guard), ...readsOf(step.forEach?.over), ...actionReads(step)];
}

function actionReads(action: Action): Path[] {
  switch (action.is) {
    case "job":
      return childReads(action.job);
    case "set":
      return readsOf(action.only, action.patch);
    case "until":
      return readsOf(action.conditions);
    case "http":
      return readsOf(action.call);
    case "status":
      return readsOf(action.fields.map(({ value }) => value));
  }
}

export function operationReads(operation: Operation): Path[] {
  const { trigger, guard } = operation;
  return [
    ...trigger?.is === "change" ? [trigger.path] : [],
    ...readsOf(trigger?.is === "schedule" ? trigger.schedule : trigger?.is === "when" ? trigger.conditions : []),
    ...guardReads(guard),
    ...allSteps(operation).flatMap(stepReads),
  ];
}
