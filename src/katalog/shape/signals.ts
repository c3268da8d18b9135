import * as z from "zod";
import { anyOf, when } from "./conditions.ts";
import { refuse, text } from "./values.ts";

const MOST_LABELS = 8;

const NAME = /^[A-Za-z][A-Za-z0-9_]{0,127}$/;
const NAME_RULE = 'at most 128 letters, digits and "_", with a letter first';
/** The runtime's own, present and future, and those that Prometheus adds to every target. */
const RESERVED_METRIC = /^(?:(?:orkestra|controller|process|nodejs|scrape)_|(?:up|ALERTS|ALERTS_FOR_STATE)$)/;

const metricName = z.string().regex(NAME, NAME_RULE).superRefine((name, context) => {
  const [reserved] = RESERVED_METRIC.exec(name) ?? [];
  if (!reserved) return;
  const message = `Metric names like "${reserved}${
    reserved.endsWith("_") ? "…" : ""
  }" are the runtime's or Prometheus'`;
  refuse(context, message, "Begin the name with that of your kind, as in website_ready_replicas");
});

function checkLabels({ labels = {} }: { labels?: Record<string, string> }, context: z.RefinementCtx): void {
  const names = Object.keys(labels);
  if (names.length > MOST_LABELS) {
    refuse(context, `A metric takes at most ${MOST_LABELS} labels, got ${names.length}`, undefined, "labels");
  }
  for (const name of names) {
    if (!NAME.test(name)) {
      refuse(context, `A label's name must be ${NAME_RULE}, got "${name}"`, undefined, "labels", name);
    } else if (name === "namespace" || name === "name") {
      refuse(context, `The label "${name}" is set by the runtime, from the CR`, "Pick another name", "labels", name);
    }
  }
}

export const metrics = z.array(
  z.strictObject({
    name: metricName.describe("The gauge's name in Prometheus"),
    help: text.optional().describe("What it measures"),
    value: z.union([z.string(), z.number(), z.boolean()]).describe("A number or a template; nil gives no series"),
    labels: z.record(z.string(), z.string()).optional().describe(
      "Labels beside `namespace` and `name`; each may be a template",
    ),
  }).superRefine(checkLabels),
);

export const events = z.array(
  z.strictObject({
    reason: z.string().regex(/^[A-Za-z][A-Za-z0-9]{0,127}$/, "one CamelCase word, such as BackupOverdue")
      .describe("What happened, as one CamelCase word"),
    message: text.describe("What happened, for people; it may be a template"),
    type: z.enum(["Normal", "Warning"]).optional().describe("Normal unless set"),
    when: when.describe("The Event is recorded when these all turn true"),
    anyOf,
  }).superRefine(({ when = [], anyOf = [] }, context) => {
    if ([when, anyOf].flat().length > 0) return;
    refuse(context, 'An Event needs "when" or "anyOf"', "It is recorded when they turn true");
  }),
);
