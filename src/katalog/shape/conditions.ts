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

export const conditions = oneOrMany(z.union([template, z.strictObject(comparison).superRefine(checkComparison)]));
export const when = conditions.optional().describe("Conditions that must all hold");
export const anyOf = conditions.optional().describe("Conditions of which one must hold");
