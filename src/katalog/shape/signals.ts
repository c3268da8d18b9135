import * as z from "zod";
import { anyOf, when } from "./conditions.ts";
import { refuse, text } from "./values.ts";

const MOST_METRICS = 20;
const MOST_LABELS = 8;
const MOST_EVENTS = 50;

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

const labels = z.record(z.string(), z.string()).superRefine((labels, context) => {
  const names = Object.keys(labels);
  if (names.length > MOST_LABELS) refuse(context, `A metric takes at most ${MOST_LABELS} labels, got ${names.length}`);
  for (const name of names) {
    if (!NAME.test(name)) refuse(context, `A label's name must be ${NAME_RULE}, got "${name}"`, undefined, name);
    if (name !== "namespace" && name !== "name") continue;
    refuse(context, `The label "${name}" is set by the runtime, from the CR`, "Remove it, or pick another name", name);
  }
});

function atMost(most: number, what: string): (items: unknown[], context: z.RefinementCtx) => void {
  return ({ length }, context) => {
    if (length > most) refuse(context, `An entry takes at most ${most} ${what}, got ${length}`);
  };
}

export const metrics = z.array(z.strictObject({
  name: metricName.describe("The gauge's name in Prometheus"),
  help: text.optional().describe("What it measures"),
  value: z.union([z.string(), z.number(), z.boolean()]).describe("A number or a template; nil gives no series"),
  labels: labels.optional().describe("Labels beside `namespace` and `name`; each may be a template"),
})).superRefine(atMost(MOST_METRICS, "metrics"));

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
).superRefine(atMost(MOST_EVENTS, "Events"));
