import { podFields, workloadSpec } from "./pod-template.ts";
import type { Shorthand } from "./shorthand.ts";

export const daemonSets: Shorthand = {
  apiVersion: "apps/v1",
  kind: "DaemonSet",
  suffix: "-daemonset",
  isWorkload: true,
  required: ["image"],
  fields: podFields,
  expand: (fields, context) => ({ spec: workloadSpec(fields, context) }),
};
