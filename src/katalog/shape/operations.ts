import * as z from "zod";
import { anyOf, conditions, when } from "./conditions.ts";
import { httpCall } from "./http.ts";
import { oneOrMany, positiveDuration, refuse, text, wholeNumber } from "./values.ts";

const name = z.string().regex(/^[A-Za-z][-\w]{0,39}$/, 'a name of at most 40 letters, digits, "-" and "_"');

/** Its keys are those of the `jobs` shorthand, and are checked when it is compiled. */
export const stepJob = z.looseObject({});

const actions = {
  job: stepJob.optional().describe("Run a Job, written as an item of `jobs` without a name or options"),
  set: z.strictObject({
    child: text.describe("The id of the child"),
    name: text.optional().describe("Which of them, where the id has `forEach`; all unless set"),
    patch: z.unknown().describe("A partial manifest"),
  }).optional().describe("Lay a patch over a child until the run ends"),
  until: conditions.optional().describe("Wait until these all hold"),
  http: httpCall.optional().describe("Make an HTTP call"),
  status: z.record(z.string(), z.unknown()).optional().describe("Fields of the status, by dot path; nil removes one"),
};

export const ACTIONS = Object.keys(actions);

function needsOneOf(keys: readonly string[], subject: string) {
  return (map: Record<string, unknown>, context: z.RefinementCtx): void => {
    const [key, other] = keys.filter((key) => map[key] !== undefined);
    if (!key) refuse(context, `${subject} needs one of: ${keys.join(", ")}`);
    else if (other) refuse(context, `${subject} can't have both "${key}" and "${other}"`, undefined, other);
  };
}

export const step = z.strictObject({
  name: name.describe("The step's name in `.steps` and in the status"),
  ...actions,
  when: when.describe("The step is skipped unless these all hold"),
  anyOf,
  forEach: z.strictObject({
    field: text.describe("The list or map to go through: a dot path or a template"),
    as: text.optional().describe("Another name for `.item`"),
  }).optional().describe("Runs the step for each element in turn"),
  timeout: positiveDuration.optional().describe("How long an attempt may take; 1h unless set, but no limit for a Job"),
  retries: wholeNumber(0, 20).optional().describe("How many more attempts a `job` or `http` step gets"),
}).superRefine(needsOneOf(ACTIONS, "A step"));

const triggers = {
  change: text.optional().describe("The dot path of a field whose change starts it"),
  schedule: text.optional().describe("A cron schedule, in the entry's time zone, or a template"),
  when: conditions.optional().describe("It starts when these turn true"),
  rotation: text.optional().describe("The id of a Secret whose rotation starts it"),
};

const steps = z.array(step).max(100, "at most 100 steps");

export const operation = z.strictObject({
  name: name.describe("The operation's name in `ork operate` and in the status"),
  description: z.string().optional().describe("What it is for"),
  trigger: z.strictObject(triggers).superRefine(needsOneOf(Object.keys(triggers), "A trigger")).optional()
    .describe("What starts it, besides a request"),
  when: when.describe("It starts only while these all hold, as in a maintenance window"),
  anyOf,
  holds: oneOrMany(text).optional().describe("Ids of the children that stay as they were until it has succeeded"),
  steps: steps.min(1, "at least one step").describe("They run in order, once for each trigger"),
  onFailure: steps.optional().describe("Steps that run after one of `steps` has failed"),
});
