import { type JsonObject, withPath } from "../../common/json.ts";
import { INTEGER } from "../../kube/field-type.ts";
import { podFields, podTemplate } from "./pod-template.ts";
import type { Expansion, Shorthand } from "./shorthand.ts";

export function jobSpec(fields: JsonObject, context: Expansion): JsonObject {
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
