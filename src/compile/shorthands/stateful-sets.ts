import { asList, asObject, type JsonObject } from "../../common/json.ts";
import { INTEGER, listOf, objectOf, QUANTITY, STRING } from "../../kube/field-type.ts";
import { claimSpec } from "./persistent-volume-claims.ts";
import { podFields, workloadSpec } from "./pod-template.ts";
import type { Expansion, Shorthand } from "./shorthand.ts";

export const statefulSets: Shorthand = {
  apiVersion: "apps/v1",
  kind: "StatefulSet",
  suffix: "",
  isWorkload: true,
  required: ["image"],
  fields: () => ({
    replicas: INTEGER,
    serviceName: STRING,
    volumeClaimTemplates: listOf(
      objectOf({
        name: STRING,
        storageSize: QUANTITY,
        storageClass: STRING,
        mountPath: STRING,
        accessModes: listOf(STRING),
      }),
    ),
    ...podFields(),
  }),
  expand(fields, context) {
    const claims = asList(fields.volumeClaimTemplates).map((claim): JsonObject => ({
      name: "data",
      ...asObject(claim),
    }));
    const mounts = [
      ...asList(fields.volumeMounts),
      ...claims.filter(({ mountPath }) => mountPath).map(({ name, mountPath }) => ({ name, mountPath })),
    ];
    return {
      spec: {
        replicas: fields.replicas,
        // It can't change later, so the default mustn't depend on which Services are declared today.
        serviceName: fields.serviceName ?? context.name,
        ...workloadSpec({ ...fields, volumeMounts: mounts.length > 0 ? mounts : undefined }, context),
        volumeClaimTemplates: claims.length > 0 ? claims.map((claim) => claimTemplate(claim, context)) : undefined,
      },
    };
  },
};

function claimTemplate({ name, storageSize, storageClass, accessModes }: JsonObject, context: Expansion): JsonObject {
  if (storageSize === undefined) context.fail("volumeClaimTemplates", `The claim "${name}" needs "storageSize"`);
  return { metadata: { name }, spec: claimSpec({ storage: storageSize, storageClassName: storageClass, accessModes }) };
}
