// Puts runs into words.
import { stringify } from "yaml";
import { type Json, jsonEqual, stringifyJson } from "../../common/json.ts";
import { type Operation, subjectOf } from "../../compile/operations/operation.ts";
import type { Condition } from "../../expression/expression.ts";
import { locate } from "../../katalog/diagnostics.ts";
import { toJson } from "../../katalog/source.ts";
import type { Due } from "./move.ts";

const LONGEST_VALUE = 60;
const LONGEST_CONDITION = 200;

function cut(text: string, longest: number): string {
  return text.length > longest ? `${text.slice(0, longest).toWellFormed()}…` : text;
}

function short(value: Json | undefined): string {
  return value === undefined || value === null ? "nothing" : cut(stringifyJson(value), LONGEST_VALUE);
}

/** It is quoted, since whoever reads a CR's status may not have the Katalog. */
export function describeCondition({ written, origin }: Condition): string {
  const value = toJson(written);
  const text = typeof value === "string" ? value : stringify(value, { collectionStyle: "flow", lineWidth: 0 });
  return `the condition ${cut(text.trim().replace(/\s+/g, " "), LONGEST_CONDITION)} (${locate(origin)})`;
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
