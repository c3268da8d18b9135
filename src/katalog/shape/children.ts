import * as z from "zod";
import { userMaps } from "../conform.ts";
import { anyOf, conditions, when } from "./conditions.ts";
import { externalCalls } from "./http.ts";
import { oneOrMany, positiveDuration, text } from "./values.ts";

export const enrich = oneOrMany(z.enum(["pods"])).optional();

const options = {
  id: text.optional().describe("The child's name in `.children.<id>` and in `after`"),
  when,
  anyOf,
  forEach: z.strictObject({
    field: text.describe("The list or map to go through: a dot path or a template"),
    as: text.optional().describe("Another name for `.item`"),
  }).optional().describe("Makes one child for each element of a list or entry of a map"),
  optional: z.boolean().optional().describe("Skip the child while its kind is not installed"),
  after: oneOrMany(text).optional().describe("Ids of the children that must be ready before this one is written"),
  readyWhen: conditions.optional().describe("Conditions on `.self` that replace the built-in readiness rules"),
  enrich: enrich.describe("`[pods]` shows a workload's pods to templates, as `.children.<id>.pods`"),
  once: z.boolean().optional().describe("Create the child once and never update it"),
  rotateAfter: text.optional().describe("Gives a `once` Secret new values when it is this old, such as `90d`"),
  restartOn: oneOrMany(text).optional().describe("Ids of the children whose changes roll this workload"),
  retain: z.boolean().optional().describe(
    "Keep the child when it is no longer declared or the CR is deleted; the default for an adopted object",
  ),
  adopt: z.boolean().optional().describe("Take over an existing object that nothing else controls"),
  recreate: z.boolean().optional().describe("Delete and create the child when an immutable field has to change"),
  ignore: oneOrMany(text).optional().describe("Paths that are set at creation and then left to others"),
  reconcile: z.boolean().optional().describe("Keep the child equal to its template"),
};

export const BLOCKS = ["onCreate", "onReconcile", "onDelete"];
export const CHILD_OPTIONS: readonly string[] = Object.keys(options);

// List names and the other keys of a child depend on the shorthand, and are checked when it is compiled.
const children = z.array(z.looseObject(options));
const inlineManifest = z.looseObject(options);
userMaps.add(inlineManifest);

export const inlinePatch = z.looseObject({
  when,
  anyOf,
  forEach: options.forEach.describe("Makes one patch for each element of a list or entry of a map"),
  optional: z.boolean().optional().describe("The CR is ready without it while the object doesn't exist"),
  force: z.boolean().optional().describe("Replace values that another writer has set, and put them back afterwards"),
});
userMaps.add(inlinePatch);

export const PATCH_OPTIONS: readonly string[] = Object.keys(inlinePatch.shape);
/** The lists in a block that hold no children. */
export const OTHER_LISTS: readonly string[] = ["external", "patches"];

export const childBlock = z.object({
  external: externalCalls,
  patches: z.array(inlinePatch).optional().describe("Partial manifests that set fields on objects that others own"),
  custom: z.array(inlineManifest).optional().describe("Manifests written inline, with the options beside their keys"),
}).catchall(children);

export const deleteBlock = z.strictObject({
  external: externalCalls.describe("HTTP calls that must succeed before the Jobs start and the CR goes"),
  jobs: children.optional().describe("Jobs that must succeed before the CR goes"),
  timeout: positiveDuration.optional().describe("How long the Jobs may take; 5m unless set"),
});
