import * as z from "zod";
import { parseDuration } from "../../common/duration.ts";
import { conversion } from "./conversion.ts";
import { rollout } from "./rollout.ts";
import { schema } from "./schema.ts";
import { mutation, operatorBox, validation } from "./sections.ts";
import { entryDeletionProtection, namespaceProtection } from "./security.ts";
import { fieldSelector, labelSelector } from "./selectors.ts";
import * as values from "./values.ts";

const { duration, oneOrMany, positiveDuration, text, wholeNumber } = values;

const unused = z.string().optional().describe("Accepted, and has no effect");

const apiTypes = z.strictObject({
  group: values.groupName.optional().describe('The API group; "" or core for the core group'),
  version: values.versionName.optional().describe("The API version, such as v1"),
  kind: values.kindName.optional().describe("The kind, such as Website"),
  plural: values.pluralName.optional().describe("The name in API paths, such as websites"),
  location: unused,
  object: unused,
  objectList: unused,
  alias: unused,
  apiPath: unused,
});

const [INITIAL_BACKOFF, MAX_BACKOFF] = ["5ms", "5m"];

const backoff = z.strictObject({
  initial: positiveDuration.default(INITIAL_BACKOFF).describe("The wait before the first retry"),
  max: positiveDuration.default(MAX_BACKOFF).describe("The longest wait between retries"),
}).superRefine(({ initial = INITIAL_BACKOFF, max = MAX_BACKOFF }, context) => {
  if (parseDuration(initial)! <= parseDuration(max)!) return;
  values.refuse(context, `The initial backoff "${initial}" is longer than the maximum "${max}"`, 'Raise "max"');
});

const rate = { error: "a number above zero" };

const queue = z.strictObject({
  maxDepth: wholeNumber(1, 1e9).optional().describe("Past this many waiting CRs the entry is degraded; none is lost"),
  failureThreshold: wholeNumber(1, 1e9).default(5).describe("Failures in a row that make the entry degraded"),
  backoff: backoff.prefault({}).describe("How long a CR waits after a failure"),
  rateLimit: z.strictObject({
    qps: z.number(rate).positive(rate).describe("Reconciles a second"),
    burst: wholeNumber(1, 1e9).optional().describe("Reconciles that may start at once; qps, rounded up, unless set"),
  }).optional().describe("A cap on how often reconciles start"),
});

const dependencyCondition = z.enum(["started", "healthy"]);

const dependency = z.union([
  dependencyCondition,
  z.strictObject({ condition: dependencyCondition.optional().describe("What to wait for; started unless set") }),
  z.null(),
]);
const dependsOn = z.union([oneOrMany(text), z.record(z.string(), dependency)]);

/** The part of an entry that has no templates. */
export const entrySettings = z.object({
  name: values.entryName.optional().describe("Names the entry in routes and `dependsOn`; in a map, the key does"),
  description: z.string().optional().describe("What the operator is for"),
  enabled: z.boolean().default(true).describe("False leaves the entry out"),
  apiTypes: apiTypes.prefault({}).describe("The kind to watch; what is left out comes from `crdFile` or discovery"),
  crdFile: text.optional().describe("Path of the CustomResourceDefinition, from this file's folder"),
  crFiles: oneOrMany(text).optional().describe("Paths of sample CRs, which `ork dev` applies"),
  namespace: values.namespaceName.optional().describe("Watch only this namespace"),
  labelSelector: labelSelector.optional().describe("Watch only CRs with these labels, as in `kubectl -l`"),
  fieldSelector: fieldSelector.optional().describe("Watch only CRs with these fields, as in `--field-selector`"),
  workers: wholeNumber(1, 1000).default(3).describe("How many CRs are reconciled at once"),
  resync: duration.default("30s").describe("How often every CR is reconciled again; 0 for never"),
  timeZone: values.timeZone.optional().describe("The IANA time zone of windows and schedules; UTC unless set"),
  queue: queue.prefault({}).describe("Depth, retries and rate of the work queue"),
  rollout: rollout.default(true).describe("How a change reaches the CRs; false gives it to all of them at once"),
  dependsOn: dependsOn.optional().describe("Entries that must be started, or healthy, before this one starts"),
  allowedNamespaces: oneOrMany(values.namespaceGlob).optional().describe("The only namespaces that a CR may reach"),
  restrictedNamespaces: oneOrMany(values.namespaceGlob).optional().describe("Namespaces that a CR may never reach"),
  offered: oneOrMany(values.objectGlob).optional().describe("Objects in other namespaces that a CR may choose to read"),
  deletionProtection: entryDeletionProtection.optional(),
  namespaceProtection: namespaceProtection.optional(),
  endpoints: z.strictObject({
    enabled: z.boolean().default(true).describe("False hides all of the entry's routes"),
    health: z.boolean().default(true).describe("False hides the health route"),
    info: z.boolean().default(true).describe("False hides the information route"),
    publicMetrics: z.boolean().default(false).describe("True gives anyone the entry's own metrics, which name its CRs"),
  }).prefault({}).describe("Which routes show this entry"),
});

export const entryShape = z.strictObject({
  ...entrySettings.shape,
  schema: schema.optional().describe("The kind's fields, from which its CRD is generated"),
  namespaced: z.boolean().optional().describe("False makes a generated CRD cluster-scoped"),
  operatorBox: operatorBox.optional().describe("What the operator does; without it, the entry only observes"),
  validation: validation.optional().describe("Rules that a CR must meet"),
  mutation: mutation.optional().describe("Values that are filled into a CR"),
  conversion: conversion.optional().describe("How the kind moves between its versions"),
});
