import { INTEGER } from "../../kube/field-type.ts";
import { podFields, workloadSpec } from "./pod-template.ts";
import type { Shorthand } from "./shorthand.ts";

export const deployments: Shorthand = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  suffix: "-deployment",
  isWorkload: true,
  required: ["image"],
  fields: () => ({ replicas: INTEGER, ...podFields() }),
  expand: (fields, context) => ({ spec: { replicas: fields.replicas, ...workloadSpec(fields, context) } }),
};
