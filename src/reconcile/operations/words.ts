// Puts runs into words.
import { type Json, jsonEqual, stringifyJson } from "../../common/json.ts";
import { type Operation, subjectOf } from "../../compile/operations/operation.ts";
import type { Due } from "./triggers.ts";

const LONGEST_VALUE = 60;

function short(value: Json | undefined): string {
  const text = value === undefined || value === null ? "nothing" : stringifyJson(value);
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE).toWellFormed()}…` : text;
}

/** Such as `the change of spec.version from "16" to "17"`. */
export function describeChange(operation: Operation, from: Json | undefined, to: Json | undefined): string {
  return operation.trigger?.is === "rotation"
    ? `rotation ${to} of ${subjectOf(operation)}`
    : `the change of ${subjectOf(operation)} from ${short(from)} to ${short(to)}`;
}

export function describeCause({ operation, cause, from, to }: Due): string {
  if (to !== undefined && !jsonEqual(from, to)) return `for ${describeChange(operation, from, to)}`;
  return cause === "schedule" ? "on its schedule" : cause === "when" ? "since its trigger holds" : "on request";
}

export function describeDue(due: Due): string {
  const { operation: { name, steps }, obstacle } = due;
  const wait = obstacle ? `, after waiting for ${obstacle}` : "";
  return `the operation "${name}", ${describeCause(due)}${wait}. Its steps: ${
    steps.map(({ name }) => name).join(", ")
  }`;
}

export function describeFailure(operation: string, { step, error }: { step?: string; error: string }): string {
  return `The operation "${operation}" failed${step ? ` at step "${step}"` : ""}: ${error}`;
}
