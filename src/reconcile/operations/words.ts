// Puts runs into words.
import { type Json, jsonEqual, stringifyJson } from "../../common/json.ts";
import type { OperationRun } from "../../metadata/ledger.ts";

const LONGEST_VALUE = 60;

function short(value: Json | undefined): string {
  const text = value === undefined || value === null ? "nothing" : stringifyJson(value);
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE).toWellFormed()}…` : text;
}

/** Such as `spec.version from "16" to "17"`. */
export function describeChange(subject: string, from: Json | undefined, to: Json | undefined): string {
  return subject.startsWith("the Secret")
    ? `rotation ${to} of ${subject}`
    : `${subject} from ${short(from)} to ${short(to)}`;
}

export function describeRun({ operation, number, trigger, from, to }: OperationRun, subject?: string): string {
  const causes = { request: "on request", schedule: "on its schedule", when: "since its trigger holds" };
  const cause = subject && !jsonEqual(from, to)
    ? `for ${describeChange(subject, from, to)}`
    : causes[trigger as keyof typeof causes];
  return `run ${number} of "${operation}", ${cause}`;
}

export function describeFailure(operation: string, { step, error }: { step?: string; error: string }): string {
  return `The operation "${operation}" failed${step ? ` at step "${step}"` : ""}: ${error}`;
}
