// The kinds that govern how many pods of a workload run.
import { asObject, type JsonObject } from "../../common/json.ts";
import { builtinType } from "../../kube/builtin-kinds-types.ts";
import { INT_OR_STRING, INTEGER, mapOf, STRING } from "../../kube/field-type.ts";
import { defaultSelector } from "./pod-template.ts";
import { type Expansion, onlySibling, pick, type Shorthand, type Sibling } from "./shorthand.ts";

export const hpa: Shorthand = {
  apiVersion: "autoscaling/v2",
  kind: "HorizontalPodAutoscaler",
  suffix: "-hpa",
  required: ["maxReplicas"],
  fields: () => ({
    scaleTargetRef: builtinType("autoscaling.v2.CrossVersionObjectReference"),
    minReplicas: INTEGER,
    maxReplicas: INTEGER,
    targetCPUUtilizationPercentage: INTEGER,
  }),
  expand(fields, context) {
    const averageUtilization = fields.targetCPUUtilizationPercentage;
    const cpu = { type: "Resource", resource: { name: "cpu", target: { type: "Utilization", averageUtilization } } };
    return {
      spec: {
        scaleTargetRef: scaleTarget(asObject(fields.scaleTargetRef), context),
        ...pick(fields, "minReplicas", "maxReplicas"),
        metrics: averageUtilization === undefined ? undefined : [cpu],
      },
    };
  },
};

/** What is left out is filled in from the one workload that matches the rest. */
function scaleTarget(written: JsonObject, context: Expansion): JsonObject {
  const kinds = written.kind ? [written.kind] : ["Deployment", "StatefulSet"];
  const matches = ({ kind = "", name }: Partial<Sibling>) => kinds.includes(kind) && name === (written.name ?? name);
  if (written.kind && written.name) {
    return { apiVersion: context.siblings.find(matches)?.apiVersion ?? "apps/v1", ...written };
  }
  const { apiVersion, kind, name } = onlySibling(context, "scaleTargetRef", kinds.join(" or "), matches);
  return { apiVersion, kind, name };
}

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
