import { getKey, isObject, type Json } from "../common/json.ts";
import { toNumber } from "../schema/coerce.ts";
import { Budget, COPY, includes, matchesRegex, printValue, SCAN, split } from "../template/mod.ts";

interface Operator {
  holds(subject: Json, operand: Json, budget: Budget): boolean;
  /** Completes "spec.replicas must …". */
  demands: string;
  isNumeric?: boolean;
}

function text(value: Json, budget?: Budget): string {
  const printed = value === null ? "" : printValue(value, budget);
  budget?.step(0.5 + printed.length * COPY);
  return printed;
}

function isAmong(subject: Json, operand: Json, budget: Budget): boolean {
  const wanted = text(subject, budget);
  if (Array.isArray(operand)) return operand.some((option) => text(option, budget) === wanted);
  return operand !== null && split(",", text(operand, budget), budget).some((option) => option.trim() === wanted);
}

function contains(subject: Json, operand: Json, budget: Budget): boolean {
  if (isObject(subject)) return getKey(subject, text(operand, budget)) !== undefined;
  if (Array.isArray(subject)) return isAmong(operand, subject, budget);
  return includes(text(subject, budget), text(operand, budget), budget);
}

/** `exists: false` turns the test round. */
function exists(subject: Json, operand: Json): boolean {
  return (subject !== null && subject !== "") === (operand !== false && operand !== "false");
}

function textual(demands: string, compare: (a: string, b: string, budget: Budget) => boolean): Operator {
  return { demands, holds: (a, b, budget) => compare(text(a, budget), text(b, budget), budget) };
}

function numeric(demands: string, compare: (a: number | bigint, b: number | bigint) => boolean): Operator {
  return {
    demands,
    isNumeric: true,
    holds(subject, operand, budget) {
      for (const value of [subject, operand]) budget.step(typeof value === "string" ? 4 + value.length * SCAN : 0);
      const [a, b] = [toNumber(subject), toNumber(operand)];
      return a !== undefined && b !== undefined && compare(a, b);
    },
  };
}

const gt = numeric("be greater than", (a, b) => a > b);
const lt = numeric("be less than", (a, b) => a < b);
const gte = numeric("be at least", (a, b) => a >= b);
const lte = numeric("be at most", (a, b) => a <= b);

const OPERATORS: Readonly<Record<string, Operator>> = {
  equals: textual("equal", (a, b) => a === b),
  notEquals: textual("not equal", (a, b) => a !== b),
  in: { demands: "be one of", holds: isAmong },
  notIn: { demands: "not be one of", holds: (a, b, budget) => !isAmong(a, b, budget) },
  contains: { demands: "contain", holds: contains },
  prefix: textual("start with", (a, b) => a.slice(0, b.length) === b),
  suffix: textual("end with", (a, b) => a.slice(Math.max(0, a.length - b.length)) === b),
  regex: textual("match", (a, b, budget) => matchesRegex(b, a, budget)),
  exists: { demands: "be set", holds: exists },
  notExists: { demands: "not be set", holds: (a, b) => !exists(a, b) },
  greaterThan: gt,
  gt,
  lessThan: lt,
  lt,
  min: gte,
  gte,
  max: lte,
  lte,
};

export const OPERATOR_NAMES = Object.keys(OPERATORS);

export function isOperator(name: string): boolean {
  return Object.hasOwn(OPERATORS, name);
}

export function takesOperand(operator: string): boolean {
  return operator !== "exists" && operator !== "notExists";
}

export function comparesText(operator: string): boolean {
  return takesOperand(operator) && !OPERATORS[operator]!.isNumeric;
}

export function passes(operator: string, subject: Json, operand: Json, budget = new Budget()): boolean {
  budget.step(2);
  return OPERATORS[operator]!.holds(subject, operand, budget);
}

export function describeTest(operator: string, operand: Json): string {
  const wanted = Array.isArray(operand) ? operand.map((option) => text(option)).join(", ") : text(operand);
  if (takesOperand(operator)) return `${OPERATORS[operator]!.demands} ${wanted || '""'}`;
  return passes(operator, "set", operand) ? OPERATORS.exists!.demands : OPERATORS.notExists!.demands;
}
