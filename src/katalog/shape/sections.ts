import * as z from "zod";
import { anyOf, checkComparison, comparison, conditions, when } from "./conditions.ts";
import { childBlock, deleteBlock, enrich } from "./children.ts";
import { hooks } from "./hooks.ts";
import { operation } from "./operations.ts";
import { events, metrics } from "./signals.ts";
import { finalizerName, oneOrMany, refuse, text } from "./values.ts";

export const finalizers = z.union([z.boolean(), oneOrMany(finalizerName)]);

const status = z.strictObject({
  fields: z.array(z.strictObject({
    path: text.describe("A dot path under status"),
    value: z.unknown().describe("The value or a template; nil removes the field"),
    when,
    anyOf,
  })).optional().describe("Fields to write; a later entry wins"),
  conditions: z.array(z.strictObject({
    type: text.describe("The condition's type, such as Available"),
    when: when.describe("The condition is True while these all hold"),
    anyOf,
    reason: text.optional().describe("Why, as one CamelCase word"),
    message: z.string().optional().describe("Why, for people"),
  })).optional().describe("Conditions to write beside the built-in ones"),
});

const crossSelector = z.strictObject({
  name: text.optional().describe("The object's name"),
  namespace: text.optional().describe("The namespace to read in; the CR's unless set"),
  matchLabels: z.record(z.string(), z.string()).optional().describe("Read a list of all objects with these labels"),
}).superRefine(({ name, matchLabels }, context) => {
  if (!name === !matchLabels) refuse(context, 'A selector needs either "name" or "matchLabels"');
});

const crossRead = z.strictObject({
  crd: text.optional().describe("The name of the entry whose kind is read"),
  apiVersion: text.optional().describe("With `kind`, the type to read in place of `crd`"),
  kind: text.optional().describe("With `apiVersion`, the type to read in place of `crd`"),
  selector: crossSelector.describe("Which object to read"),
  as: text.describe("The name under `.cross`"),
}).superRefine(({ crd, apiVersion, kind }, context) => {
  const valid = crd ? !apiVersion && !kind : apiVersion && kind;
  if (!valid) refuse(context, 'A cross read needs either "crd", or "apiVersion" and "kind"');
});

export const operatorBox = z.strictObject({
  default: z.boolean().optional().describe("Run the built-in reconciler; true unless set"),
  vars: z.record(z.string(), z.unknown()).optional().describe("Named values, evaluated in order and read as `.vars`"),
  finalizers: finalizers.optional().describe("More finalizer names, or false to go without any"),
  enrich: enrich.describe("`[pods]` shows the pods of every workload to templates"),
  onCreate: childBlock.optional().describe("Children that are created whenever they are absent"),
  onReconcile: childBlock.optional().describe("Children that are also kept equal to their templates"),
  onDelete: deleteBlock.optional().describe("What runs before a CR goes"),
  operations: z.array(operation).max(50, "at most 50 operations").optional().describe(
    "Runbooks, whose steps run in order",
  ),
  deleteWhen: conditions.optional().describe("The CR is deleted once these all hold"),
  status: status.optional().describe("What is written to the CR's status"),
  metrics: metrics.optional().describe("Gauges for Prometheus, with a series for each CR"),
  events: events.optional().describe("Events that are recorded when their conditions turn true"),
  cross: z.array(crossRead).optional().describe("Other objects that templates read as `.cross`"),
  hooks: hooks.optional().describe("A TypeScript or JavaScript module that runs for each CR"),
});

const validationRule = z.strictObject({
  ...comparison,
  message: z.string().optional().describe("What the CR's author is told when the rule is broken"),
  action: z.enum(["deny", "warn"]).optional().describe("Whether a broken rule stops the CR; deny unless set"),
  when,
  anyOf,
}).superRefine(checkComparison);

export const validation = z.strictObject({
  rules: z.array(validationRule).optional().describe("What must hold for a CR"),
});

const mutationRule = z.strictObject({
  field: text.describe("The dot path to set"),
  default: z.unknown().optional().describe("The value if the CR has none"),
  override: z.unknown().optional().describe("The value whatever the CR has"),
  when,
  anyOf,
}).superRefine((rule, context) => {
  if ((rule.default === undefined) !== (rule.override === undefined)) return;
  refuse(context, 'A mutation rule needs either "default" or "override"');
});

export const mutation = z.strictObject({
  rules: z.array(mutationRule).optional().describe("Values to fill in, before validation"),
});
