import * as z from "zod";
import { labelSelector } from "./selectors.ts";
import { duration, kindName, LABEL_KEY, LABEL_VALUE, oneOrMany, positiveDuration, refuse } from "./values.ts";

const WAVE = 'a count such as 5, a percentage such as "10%", or a label selector such as "env=dev"';
const MOST_WAVES = 100;

/** Text that starts like a number is never taken for a label's key, so that a mistyped count is refused. */
export const LOOKS_NUMERIC = /^[-+]?[\d.,]+\s*%?$|%/;

const waveText = z.string().superRefine((written, context) => {
  const text = written.trim();
  if (!LOOKS_NUMERIC.test(text)) {
    const issue = labelSelector.safeParse(text).error?.issues[0];
    if (issue || !text) refuse(context, WAVE, issue?.code === "custom" ? issue.params?.hint : undefined);
  } else if (!text.includes("%")) {
    if (!/^0*[1-9]\d{0,8}$/.test(text)) refuse(context, WAVE, "A count is a whole number from 1");
  } else if (!/^\d+(\.\d+)?\s*%$/.test(text) || parseFloat(text) <= 0 || parseFloat(text) > 100) {
    refuse(context, WAVE, "A percentage is above 0 and at most 100");
  }
});

const matchLabels = z.record(z.string(), z.string().regex(LABEL_VALUE, "a label value"));

const wave = z.union([
  waveText,
  z.number().int().positive(),
  z.strictObject({ matchLabels: matchLabels.describe("The labels of the wave's CRs") }).superRefine((wave, context) => {
    const keys = Object.keys(wave.matchLabels);
    const wrong = keys.find((key) => !LABEL_KEY.test(key));
    if (wrong !== undefined) refuse(context, `"${wrong}" is not a valid label key`, undefined, "matchLabels");
    if (keys.length === 0) refuse(context, "A wave's matchLabels needs a label", 'Write "100%" for every CR');
  }),
]);

export const rolloutSettings = z.strictObject({
  waves: oneOrMany(wave).default([1, "10%", "50%"])
    .describe("Each is a count or a percentage of the CRs reached so far, or a label selector. The rest follow"),
  soak: duration.default("0").describe("How long each wave must stay Ready before the next"),
  timeout: positiveDuration.default("10m").describe("How long a CR may take to be Ready again"),
  onFailure: z.enum(["halt", "undo"]).default("halt").describe("Whether a hurt CR stops the rollout, or undoes it"),
  allowDeleting: oneOrMany(kindName).default([]).describe("Kinds of children that may be deleted without approval"),
  paused: z.boolean().default(false).describe("True starts no further wave"),
}).superRefine(({ waves }, context) => {
  if ([waves].flat().length > MOST_WAVES) {
    refuse(context, `A rollout has at most ${MOST_WAVES} waves`, undefined, "waves");
  }
});

export const rollout = z.union([z.boolean(), rolloutSettings]);
