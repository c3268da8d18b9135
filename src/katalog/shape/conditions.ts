import * as z from "zod";
import { oneOrMany, refuse, text } from "./values.ts";

const operand = z.union([z.string(), z.number(), z.boolean()]);
const operands = z.union([z.string(), z.number(), z.boolean(), z.array(operand)]);

const operators = {
  equals: operand.optional().describe("The field's text is this"),
  notEquals: operand.optional().describe("The field's text is not this"),
  in: operands.optional().describe("The field is one of these: a list, or comma-separated text"),
  notIn: operands.optional().describe("The field is none of these: a list, or comma-separated text"),
  contains: operand.optional().describe("The field contains this"),
  prefix: operand.optional().describe("The field's text starts with this"),
  suffix: operand.optional().describe("The field's text ends with this"),
  regex: operand.optional().describe("The field's text matches this regular expression"),
  exists: z.boolean().optional().describe("The field is set"),
  notExists: z.boolean().optional().describe("The field is not set"),
  greaterThan: operand.optional().describe("The field is a number above this"),
  gt: operand.optional().describe("Short for greaterThan"),
  lessThan: operand.optional().describe("The field is a number below this"),
  lt: operand.optional().describe("Short for lessThan"),
  min: operand.optional().describe("The field is a number, and at least this"),
  gte: operand.optional().describe("The same as min"),
  max: operand.optional().describe("The field is a number, and at most this"),
  lte: operand.optional().describe("The same as max"),
};

export const OPERATORS = Object.keys(operators);

/** The keys that a condition and a validation rule share. Check them with `checkComparison`. */
export const comparison = {
  field: text.describe("What to test: a dot path such as spec.tier, or a template"),
  ...operators,
  operator: z.enum(OPERATORS).optional().describe("The operator's name, in place of an operator key"),
  value: operands.optional().describe("What `operator` compares the field with"),
};

export function checkComparison(test: Record<string, unknown>, context: z.RefinementCtx): void {
  const { operator, value } = test;
  const key = OPERATORS.find((name) => test[name] !== undefined);
  if (operator === undefined) {
    if (value !== undefined) {
      refuse(context, 'Field "value" needs "operator"', 'Or write "equals" for "value"', "value");
    } else if (!key) refuse(context, "The field is not compared with anything", `Add one of: ${OPERATORS.join(", ")}`);
  } else if (key) {
    const hint = "Write each operator as a key";
    refuse(context, `Field "operator" cannot be used together with "${key}"`, hint, "operator");
  } else if (value === undefined && operator !== "exists" && operator !== "notExists") {
    refuse(context, `Operator "${operator}" needs "value"`, undefined, "operator");
  } else if (Array.isArray(value) && operator !== "in" && operator !== "notIn") {
    refuse(context, `Operator "${operator}" takes one value, got a list`, 'Use "in" or "notIn" for a list', "value");
  }
}

// Any other text, "false" included, would be true whatever the CR says.
const template = z.string().superRefine((value, context) => {
  if (value.includes("{{")) return;
  refuse(context, "a template or a comparison", 'Write "{{ .spec.enabled }}", or {field: spec.tier, equals: pro}');
});

/** The keys of the conditions that are about the time, and so have no `field`. */
export const CLOCKS = ["time", "dayOfWeek"] as const;

function needsAKey(map: object, context: z.RefinementCtx): void {
  if (Object.keys(map).length === 0) refuse(context, "An empty map would always hold");
}

export const conditionShape = z.strictObject({
  ...comparison,
  field: comparison.field.optional().describe(comparison.field.description!),
  time: z.strictObject({
    after: text.optional().describe('When the window opens, such as "09:00"; midnight unless set'),
    before: text.optional().describe('When it closes, such as "18:00"; midnight unless set'),
  }).superRefine(needsAKey).optional().describe("The time of day is in this window, in the entry's time zone"),
  dayOfWeek: z.strictObject({
    weekday: z.boolean().optional().describe("It is Monday to Friday"),
    weekend: z.boolean().optional().describe("It is Saturday or Sunday"),
    in: oneOrMany(text).optional().describe("It is one of these days, such as Mon"),
    notIn: oneOrMany(text).optional().describe("It is none of these days"),
  }).superRefine(needsAKey).optional().describe("The day of the week, in the entry's time zone"),
  negate: z.boolean().optional().describe("Turn the condition round"),
  for: text.optional().describe("It must have held this long without a break, such as 2m"),
}).superRefine((condition: Record<string, unknown>, context) => {
  const { negate, for: duration, ...test } = condition;
  const [key, other] = Object.keys(test).sort((a, b) => Number(isClock(b)) - Number(isClock(a)));
  if (key && isClock(key)) {
    if (other) refuse(context, `Field "${key}" cannot be used together with "${other}"`, "Make two conditions", other);
  } else if (test.field === undefined) refuse(context, 'A condition needs "field", "time" or "dayOfWeek"');
  else if (other || (negate ?? duration) === undefined) checkComparison(test, context);
});

function isClock(key: string): boolean {
  return CLOCKS.some((clock) => clock === key);
}

export const conditions = oneOrMany(z.union([template, conditionShape]));
export const when = conditions.optional().describe("Conditions that must all hold");
export const anyOf = conditions.optional().describe("Conditions of which one must hold");
