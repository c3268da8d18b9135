import { jobs, jobSpec } from "./jobs.ts";
import { fieldsOf, pick, type Shorthand } from "./shorthand.ts";

const SPEC_FIELDS = [
  "schedule",
  "suspend",
  "concurrencyPolicy",
  "successfulJobsHistoryLimit",
  "failedJobsHistoryLimit",
];

export const cronJobs: Shorthand = {
  apiVersion: "batch/v1",
  kind: "CronJob",
  suffix: "-cronjob",
  required: ["image", "schedule"],
  fields: () => ({ ...fieldsOf("batch.v1.CronJobSpec", ...SPEC_FIELDS), ...jobs.fields() }),
  expand: (fields, context) => ({
    spec: { ...pick(fields, ...SPEC_FIELDS), jobTemplate: { spec: jobSpec(fields, context) } },
  }),
};
