import * as z from "zod";
import { nearest, suggestion } from "../common/suggest.ts";
import { resolvePlainScalar } from "../common/yaml.ts";
import { type Diagnostics, quote } from "./diagnostics.ts";
import { type MapEntry, type MapNode, nodeAt, type ScalarNode, type SourceNode, toJson } from "./source.ts";
import { describeNode, isNull, isScratchKey, list } from "./tree.ts";

type Schema = z.core.$ZodType;

/** Maps that are partly the user's own, so that an `x-` key in them is content. */
export const userMaps = z.registry();

/**
 * Checks a tree against a schema, and returns the part of it that is valid, with positions kept.
 *
 * Null and scratch keys are dropped, scalars take the type that the schema wants, and a lone item becomes a list
 * where the schema allows either. A scalar schema's error message completes the sentence "… must be", and a list's,
 * which is about its length, "… must have".
 */
export function conform(
  schema: Schema,
  node: SourceNode,
  subject: string,
  report: Diagnostics,
): SourceNode | undefined {
  const shape = unwrap(schema);
  if (shape instanceof z.ZodUnknown) return node;
  if (shape instanceof z.ZodUnion) {
    const [one, many] = shape.options;
    if (many instanceof z.ZodArray && many.element === one) {
      if (node.kind === "list") return conform(many, node, subject, report);
      const item = conform(many.element, node, subject, report);
      return item && list(node.origin, [item]);
    }
    const fitting = shape.options.filter((option) => takes(option, node));
    const exact = node.kind === "scalar" && fitting.find((option) => z.safeParse(option, node.value).success);
    // Any number that Kubernetes takes is a number here, though zod has no such type.
    if (node.kind === "scalar" && typeof node.value === "bigint" && fitting.some(isNumber)) return node;
    const option = exact || fitting[0];
    if (option) return conform(option, node, subject, report);
  } else if (node.kind === "map" && shape instanceof z.ZodObject) {
    return conformObject(shape, node, subject, report);
  } else if (node.kind === "map" && shape instanceof z.ZodRecord) {
    const entries = new Map<string, MapEntry>();
    for (const [key, entry] of node.entries) {
      const value = conform(shape.valueType, entry.value, `Field ${quote(key)}`, report);
      if (value) entries.set(key, { ...entry, value });
    }
    return { ...node, entries };
  } else if (node.kind === "list" && shape instanceof z.ZodArray) {
    const [issue] = issuesOfChecks(shape, node.items);
    if (issue) return void report.error(node.origin, `${subject} must have ${issue.message}`);
    const item = `An item of ${subject.replace(/^Field /, "")}`;
    return list(node.origin, node.items.flatMap((child) => conform(shape.element, child, item, report) ?? []));
  } else if (node.kind === "scalar" && node.value === null && shape instanceof z.ZodNull) {
    return node;
  } else if (node.kind === "scalar" && takes(shape, node)) {
    const typed = coerce(shape, node);
    const issue = z.safeParse(shape, typed.value).error?.issues[0];
    if (!issue) return typed;
    const expected = issue.code === "invalid_value" ? expectation(shape) : issue.message;
    const hint = hintOf(issue) ?? hintFor(shape, node);
    report.error(node.origin, `${subject} must be ${expected}, got ${describeNode(node)}`, hint);
    return undefined;
  }
  const message = `${subject} must be ${expectation(shape)}, got ${describeNode(node)}`;
  report.error(node.origin, message, hintFor(shape, node));
  return undefined;
}

function conformObject(schema: z.ZodObject, node: MapNode, subject: string, report: Diagnostics): MapNode | undefined {
  const known = Object.keys(schema.shape);
  const others = schema.def.catchall instanceof z.ZodNever ? undefined : schema.def.catchall;
  const entries = new Map<string, MapEntry>();
  /** Keys that were written but are invalid or misspelt, so that they aren't also reported as missing. */
  const faulty = new Set<string>();
  for (const [key, entry] of node.entries) {
    if (isScratchKey(key) && !userMaps.has(schema)) continue;
    const field: Schema | undefined = known.includes(key) ? schema.shape[key] : others;
    if (!field) {
      report.error(entry.keyOrigin, `Unknown key ${quote(key)}`, unknownKeyHint(key, entry.value, schema));
      faulty.add(nearest(key, known) ?? key);
    } else if (!isNull(entry.value) || field instanceof z.ZodUnknown) {
      const value = conform(field, entry.value, `Field ${quote(key)}`, report);
      if (value) entries.set(key, { ...entry, value });
      else faulty.add(key);
    }
  }

  const missing = known.filter((key) => !entries.has(key) && unwrap(schema.shape[key]) === schema.shape[key]);
  for (const key of missing.filter((key) => !faulty.has(key))) {
    const description = z.globalRegistry.get(schema.shape[key])?.description;
    const origin = node.entries.get(key)?.keyOrigin ?? node.origin;
    report.error(origin, `${subject} needs "${key}"`, description && `${key}: ${description}`);
  }
  if (missing.length > 0) return undefined;

  const result = { ...node, entries };
  if (!schema.def.checks?.length) return result;
  // Only rules over several keys remain. They would mislead if one of those keys has been dropped as faulty.
  const issues = issuesOfChecks(schema, toJson(result));
  for (const issue of faulty.size > 0 ? [] : issues) {
    report.error((nodeAt(result, ...issue.path.map(String)) ?? node).origin, issue.message, hintOf(issue));
  }
  return issues.length > 0 ? undefined : result;
}

/** What a map's or a list's own rules say of it, without those of its parts. */
function issuesOfChecks({ def: { checks } }: z.ZodObject | z.ZodArray, value: unknown): z.core.$ZodIssue[] {
  return checks && z.unknown().check(...checks as z.core.$ZodCheck<unknown>[]).safeParse(value).error?.issues || [];
}

function unwrap(schema: Schema): Schema {
  const wraps = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return wraps ? unwrap(schema.unwrap()) : schema;
}

function isNumber(schema: Schema): boolean {
  return schema instanceof z.ZodNumber;
}

/** Whether a node is of the right sort for a schema, whatever is in it. */
function takes(schema: Schema, node: SourceNode): boolean {
  if (schema instanceof z.ZodUnion) return schema.options.some((option) => takes(option, node));
  if (schema instanceof z.ZodObject || schema instanceof z.ZodRecord) return node.kind === "map";
  if (schema instanceof z.ZodArray) return node.kind === "list";
  if (node.kind !== "scalar" || isNull(node) !== schema instanceof z.ZodNull) return false;
  return !(schema instanceof z.ZodBoolean) || typeof coerce(schema, node).value === "boolean";
}

function coerce(schema: Schema, node: ScalarNode): ScalarNode {
  if (schema instanceof z.ZodBoolean) return { ...node, value: resolvePlainScalar(node.text) };
  if (!isNumber(schema)) return { ...node, value: node.text };
  const isQuotedNumber = typeof node.value === "string" && /^-?\d+(\.\d+)?$/.test(node.text);
  return isQuotedNumber ? { ...node, value: Number(node.text) } : node;
}

function expectation(schema: Schema): string {
  if (schema instanceof z.ZodUnion) {
    const choices = schema.options.filter((option) => !(option instanceof z.ZodNull)).map(expectation);
    return [...new Set(choices.flatMap((choice) => choice.split(", or ")))].join(", or ");
  }
  if (schema instanceof z.ZodObject || schema instanceof z.ZodRecord) return "a map";
  if (schema instanceof z.ZodArray) return "a list";
  if (schema instanceof z.ZodBoolean) return "true or false";
  if (schema instanceof z.ZodEnum) {
    return schema.options.length > 3 ? "a known name" : schema.options.map((name) => `"${name}"`).join(" or ");
  }
  return isNumber(schema) ? "a number" : "text";
}

function hintOf(issue: z.core.$ZodIssue): string | undefined {
  const hint: unknown = issue.code === "custom" ? issue.params?.hint : undefined;
  return typeof hint === "string" ? hint : undefined;
}

function hintFor(schema: Schema, node: SourceNode): string | undefined {
  if (schema instanceof z.ZodArray && node.kind === "map") return 'Start each item with "- "';
  if (node.kind !== "scalar") return undefined;
  if (node.text.includes("{{")) return "This field is read once, when the Katalog loads, so it cannot be a template";
  if (/^[“”‘’]/.test(node.text)) return "Use straight quotes";
  if (/[:-][^\S \t\n]/.test(node.text)) return "A character here only looks like a space. Replace it with a plain one";
  if (schema instanceof z.ZodEnum) return suggestion(node.text, schema.options.map(String));
  return /^[\w-]+:\S/.test(node.text) && schema instanceof z.ZodObject ? "Put a space after the colon" : undefined;
}

function unknownKeyHint(key: string, value: SourceNode, schema: z.ZodObject): string | undefined {
  if (/^\s/.test(key)) return "It starts with a character that only looks like a space. Indent with plain spaces";
  if (key.includes(":") && isNull(value)) return "Put a space after the colon";
  const known = Object.keys(schema.shape);
  const parent = known.find((name) => {
    const field = unwrap(schema.shape[name]);
    return field instanceof z.ZodObject && Object.hasOwn(field.shape, key);
  });
  return parent && !nearest(key, known) ? `It belongs under "${parent}"` : suggestion(key, known);
}
