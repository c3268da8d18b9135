// The kinds that run pods. StatefulSets are in storage.ts.
import { asObject, type JsonObject, withPath } from "../../common/json.ts";
import { INTEGER } from "../../kube/field-type.ts";
import { podFields, podTemplate, workloadLabels, workloadSpec } from "./pod-template.ts";
import { type Expansion, fieldsOf, pick, type Shorthand } from "./shorthand.ts";

export const deployments: Shorthand = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  suffix: "-deployment",
  isWorkload: true,
  required: ["image"],
  fields: () => ({ replicas: INTEGER, ...podFields() }),
  expand: (fields, context) => ({ spec: { replicas: fields.replicas, ...workloadSpec(fields, context) } }),
};

export const daemonSets: Shorthand = {
  apiVersion: "apps/v1",
  kind: "DaemonSet",
  suffix: "-daemonset",
  isWorkload: true,
  required: ["image"],
  fields: podFields,
  expand: (fields, context) => ({ spec: workloadSpec(fields, context) }),
};

export const pods: Shorthand = {
  apiVersion: "v1",
  kind: "Pod",
  suffix: "-pod",
  isWorkload: true,
  required: ["image"],
  fields: podFields,
  expand(fields, context) {
    const podAnnotations = { ...asObject(fields.annotations), ...asObject(fields.podAnnotations) };
    return podTemplate({ ...fields, podAnnotations }, context, workloadLabels(context.ownerHash, context.name));
  },
};

function jobSpec(fields: JsonObject, context: Expansion): JsonObject {
  // With OnFailure, Kubernetes deletes the pod of a failed Job, and its log with it.
  const template = withPath(podTemplate(fields, context), ["spec", "restartPolicy"], "Never");
  return { backoffLimit: fields.backoffLimit, template };
}

export const jobs: Shorthand = {
  apiVersion: "batch/v1",
  kind: "Job",
  suffix: "-job",
  required: ["image"],
  fields: () => ({ backoffLimit: INTEGER, ...podFields() }),
  expand: (fields, context) => ({ spec: jobSpec(fields, context) }),
};

const SCHEDULING = ["schedule", "suspend", "concurrencyPolicy", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"];

export const cronJobs: Shorthand = {
  apiVersion: "batch/v1",
  kind: "CronJob",
  suffix: "-cronjob",
  required: ["image", "schedule"],
  fields: () => ({ ...fieldsOf("batch.v1.CronJobSpec", ...SCHEDULING), backoffLimit: INTEGER, ...podFields() }),
  expand: (fields, context) => ({
    spec: { ...pick(fields, ...SCHEDULING), jobTemplate: { spec: jobSpec(fields, context) } },
  }),
};
