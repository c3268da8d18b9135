import { asObject, type JsonObject } from "../../common/json.ts";
import { builtinType } from "../../kube/builtin-kinds.ts";
import { INTEGER } from "../../kube/field-type.ts";
import { type Expansion, onlySibling, pick, type Shorthand } from "./shorthand.ts";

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
  if (written.kind && written.name) return { apiVersion: "apps/v1", ...written };
  const { apiVersion, kind, name } = onlySibling(
    context,
    "scaleTargetRef",
    "Deployment or StatefulSet",
    ({ kind, name }) =>
      (kind === "Deployment" || kind === "StatefulSet") && kind === (written.kind ?? kind) &&
      name === (written.name ?? name),
  );
  return { apiVersion, kind, name };
}
