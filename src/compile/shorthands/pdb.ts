import { INT_OR_STRING, mapOf, STRING } from "../../kube/field-type.ts";
import { defaultSelector } from "./pod-template.ts";
import { pick, type Shorthand } from "./shorthand.ts";

export const pdb: Shorthand = {
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  suffix: "-pdb",
  fields: () => ({ minAvailable: INT_OR_STRING, maxUnavailable: INT_OR_STRING, selector: mapOf(STRING) }),
  expand: (fields, context) => ({
    spec: {
      ...pick(fields, "minAvailable", "maxUnavailable"),
      selector: { matchLabels: defaultSelector(fields.selector, context) },
    },
  }),
};
