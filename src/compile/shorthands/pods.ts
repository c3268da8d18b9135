import { asObject } from "../../common/json.ts";
import { podFields, podTemplate, workloadLabels } from "./pod-template.ts";
import type { Shorthand } from "./shorthand.ts";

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
