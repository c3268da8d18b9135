// The part of a CR's record that says where its operations stand. Times are in milliseconds since 1970.
import * as z from "zod";
import { UserError } from "../common/errors.ts";
import { isObject, type Json, type JsonObject } from "../common/json.ts";
import type { CrRecord } from "./record.ts";

const json = z.custom<Json>();
const map = z.custom<JsonObject>(isObject);
const parameters = z.record(z.string(), z.string());
const trigger = z.enum(["change", "schedule", "when", "rotation", "request"]);

const standing = z.object({
  /** What a `change` or `rotation` trigger follows, and its value when the operation last succeeded or first saw it. */
  subject: z.string().optional(),
  value: json.optional(),
  /** A value of it whose run has failed or been abandoned, and that starts no other by itself. */
  declined: json.optional(),
  /** The schedule with its time zone, and the first time that it names and no run has answered. */
  schedule: z.object({ key: z.string(), next: z.number() }).optional(),
  /** The conditions of a `when` trigger have started a run, and have held since. */
  hasFired: z.boolean().optional(),
  request: z.object({ parameters }).optional(),
  /** What it is due for, until it starts. It is only shown. */
  due: trigger.optional(),
  failure: z.object({ step: z.string().optional(), error: z.string(), parameters }).optional(),
  lastSuccess: z.number().optional(),
  /** The Jobs of its latest run, as `namespace/name`. */
  jobs: z.array(z.string()).optional(),
});

const position = z.object({
  step: z.number(),
  /** What `forEach` binds for each element, and whose turn it is. */
  items: z.array(map).optional(),
  element: z.number().optional(),
  /** How many attempts have failed, and when the next may begin. */
  failures: z.number().optional(),
  notBefore: z.number().optional(),
  /** When this attempt began. */
  since: z.number().optional(),
  /** Its name is recorded before it is made, and its uid afterwards. */
  job: z.object({ name: z.string(), namespace: z.string(), uid: z.string().optional() }).optional(),
  isSet: z.boolean().optional(),
  /** Why the attempt is being cut short, and since when. */
  stop: z.object({ why: z.string(), since: z.number() }).optional(),
});

const run = z.object({
  operation: z.string(),
  number: z.number(),
  trigger,
  startedAt: z.number(),
  /** The id of the revision that it began with, and the digest of its steps. */
  revision: z.string().optional(),
  digest: z.string(),
  from: json.optional(),
  to: json.optional(),
  parameters,
  /** In `ending`, the children are being put back or released. */
  phase: z.enum(["steps", "onFailure", "ending"]),
  at: position,
  results: map,
  sets: z.array(z.object({ child: z.string(), name: z.string().optional(), patch: map })),
  failure: z.object({ step: z.string().optional(), error: z.string() }).optional(),
  isAbandoned: z.boolean().optional(),
});

const pastRun = z.object({
  operation: z.string(),
  number: z.number(),
  trigger,
  startedAt: z.number(),
  endedAt: z.number(),
  result: z.enum(["Succeeded", "Failed", "Abandoned"]),
  step: z.string().optional(),
  error: z.string().optional(),
});

const ledger = z.object({
  /** By the operation's name. */
  standings: z.record(z.string(), standing),
  run: run.optional(),
  /** The latest first. */
  recent: z.array(pastRun),
  /** How many runs have begun. */
  count: z.number(),
  /** What `status` steps have set. */
  status: map,
  /** The requests that have been recorded, and may still be on the CR. */
  taken: z.array(z.string()).optional(),
});

export type Ledger = z.output<typeof ledger>;
export type Standing = z.output<typeof standing>;
export type OperationRun = z.output<typeof run>;
export type Position = z.output<typeof position>;
export type PastRun = z.output<typeof pastRun>;
export type Cause = z.output<typeof trigger>;

export const NO_LEDGER: Ledger = { standings: {}, recent: [], count: 0, status: {} };

const known = new WeakMap<JsonObject, Ledger>();

/** Throws for one that can't be read: taking it for empty would release children that an operation holds. */
export function ledgerIn({ operations }: Pick<CrRecord, "operations">): Ledger {
  if (!operations) return NO_LEDGER;
  const found = known.get(operations) ?? ledger.safeParse(operations).data;
  if (!found) throw new UserError("The operations in its record are damaged, or from a later release");
  known.set(operations, found);
  return found;
}

export function standingIn({ standings }: Ledger, operation: string): Standing {
  return Object.hasOwn(standings, operation) ? standings[operation]! : {};
}

export function withStanding(ledger: Ledger, operation: string, changes: Standing): Ledger {
  const standing = { ...standingIn(ledger, operation), ...changes };
  return { ...ledger, standings: { ...ledger.standings, [operation]: standing } };
}

/** What still holds for a CR that was restored with its data. A run's Jobs and patches didn't come along. */
export function restoredLedger(from: Ledger): Ledger {
  const { run, recent, count, status } = from;
  const kept = Object.entries(from.standings).map(([name, { subject, value, declined, failure, lastSuccess }]) =>
    [name, { subject, value, declined, failure, lastSuccess }] as const
  );
  const restored = { standings: Object.fromEntries(kept), recent, count, status };
  if (!run || (run.phase === "ending" && !run.failure)) return restored;
  const failure = { error: "it was running when the CR was backed up", parameters: run.parameters };
  return withStanding(restored, run.operation, { failure, declined: run.to });
}
