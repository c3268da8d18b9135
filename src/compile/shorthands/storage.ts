// The kinds that claim storage.
import { asList, asObject, type JsonObject } from "../../common/json.ts";
import { INTEGER, listOf, objectOf, QUANTITY, STRING } from "../../kube/field-type.ts";
import { podFields, workloadSpec } from "./pod-template.ts";
import type { Expansion, Shorthand } from "./shorthand.ts";

function claimSpec({ storage, storageClassName, accessModes = ["ReadWriteOnce"] }: JsonObject): JsonObject {
  return { accessModes, storageClassName, resources: { requests: { storage } } };
}

export const persistentVolumeClaims: Shorthand = {
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  suffix: "-pvc",
  required: ["storage"],
  fields: () => ({ storage: QUANTITY, storageClassName: STRING, accessModes: listOf(STRING) }),
  expand: (fields) => ({ spec: claimSpec(fields) }),
};

const CLAIM_TEMPLATE = objectOf({
  name: STRING,
  storageSize: QUANTITY,
  storageClass: STRING,
  mountPath: STRING,
  accessModes: listOf(STRING),
});

export const statefulSets: Shorthand = {
  apiVersion: "apps/v1",
  kind: "StatefulSet",
  suffix: "",
  isWorkload: true,
  required: ["image"],
  fields: () => ({
    replicas: INTEGER,
    serviceName: STRING,
    volumeClaimTemplates: listOf(CLAIM_TEMPLATE),
    ...podFields(),
  }),
  expand(fields, context) {
    const claims: JsonObject[] = asList(fields.volumeClaimTemplates).map((one) => ({ name: "data", ...asObject(one) }));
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
