import { getKey, isObject, type Json } from "../common/json.ts";
import { compileRegex, printValue } from "../template/mod.ts";
import { toNumber } from "./coerce.ts";

interface Operator {
  holds(subject: Json, operand: Json): boolean;
  /** Completes "spec.replicas must …". */
  demands: string;
  isNumeric?: boolean;
}

function text(value: Json): string {
  return value === null ? "" : printValue(value);
}

function isAmong(subject: Json, operand: Json): boolean {
  const options = Array.isArray(operand) ? operand.map(text) : text(operand).split(",").map((part) => part.trim());
  return operand !== null && options.includes(text(subject));
}

function contains(subject: Json, operand: Json): boolean {
  if (isObject(subject)) return getKey(subject, text(operand)) !== undefined;
  return Array.isArray(subject) ? isAmong(operand, subject) : text(subject).includes(text(operand));
}

/** `exists: false` turns the test round. */
function exists(subject: Json, operand: Json): boolean {
  return (subject !== null && subject !== "") === (text(operand) !== "false");
}

function numeric(demands: string, compare: (a: number | bigint, b: number | bigint) => boolean): Operator {
  return {
    demands,
    isNumeric: true,
    holds(subject, operand) {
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
  equals: { demands: "equal", holds: (a, b) => text(a) === text(b) },
  notEquals: { demands: "not equal", holds: (a, b) => text(a) !== text(b) },
  in: { demands: "be one of", holds: isAmong },
  notIn: { demands: "not be one of", holds: (a, b) => !isAmong(a, b) },
  contains: { demands: "contain", holds: contains },
  prefix: { demands: "start with", holds: (a, b) => text(a).startsWith(text(b)) },
  suffix: { demands: "end with", holds: (a, b) => text(a).endsWith(text(b)) },
  regex: { demands: "match", holds: (a, b) => compileRegex(text(b)).test(text(a)) },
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

export function passes(operator: string, subject: Json, operand: Json): boolean {
  return OPERATORS[operator]!.holds(subject, operand);
}

export function describeTest(operator: string, operand: Json): string {
  const wanted = Array.isArray(operand) ? operand.map(text).join(", ") : text(operand);
  if (takesOperand(operator)) return `${OPERATORS[operator]!.demands} ${wanted || '""'}`;
  return passes(operator, "set", operand) ? OPERATORS.exists!.demands : OPERATORS.notExists!.demands;
}
