import * as z from "zod";
import { MIB } from "../../common/numbers.ts";
import { positiveDuration, refuse, text } from "./values.ts";

const [LEAST_MB, MOST_MB] = [16, 65_536];
const UNITS: Record<string, number> = { "": 1, k: 1e3, M: 1e6, G: 1e9, Ki: 2 ** 10, Mi: MIB, Gi: 2 ** 30 };

/** A Kubernetes quantity in whole mebibytes, rounded up. NaN if it is not one. */
export function mebibytes(quantity: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)(k|Ki|[MG]i?)?$/.exec(quantity) ?? [];
  return Math.ceil(Number(amount) * UNITS[unit]! / MIB);
}

const memory = z.string().superRefine((value, context) => {
  if (mebibytes(value) >= LEAST_MB && mebibytes(value) <= MOST_MB) return;
  const hint = /^[\d.]+$/.test(value) ? `Add a unit: ${value}Mi` : "Write it as for a container, such as 256Mi or 1Gi";
  refuse(context, `a quantity from ${LEAST_MB}Mi to ${MOST_MB / 1024}Gi`, hint);
});

const plain = text.refine((value) => !value.includes("{{"), "plain text");

export const hooks = z.strictObject({
  module: text.describe("Path of the module, from this file's folder"),
  timeout: positiveDuration.default("30s").describe("How long one call may take"),
  memory: memory.default("128Mi").describe("How much the module's heap and buffers may hold"),
  args: z.record(z.string(), z.unknown()).optional().describe("Values that every call is given"),
  reads: z.array(z.strictObject({
    apiVersion: plain.describe("The kind's group and version"),
    kind: plain.describe("The kind"),
    namespace: plain.optional().describe("Only in this namespace; otherwise wherever the namespace rules allow"),
    name: plain.optional().describe("Only the object of this name"),
  })).optional().describe("What the hook's client may get and list"),
});
