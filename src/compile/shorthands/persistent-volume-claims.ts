import type { JsonObject } from "../../common/json.ts";
import { listOf, QUANTITY, STRING } from "../../kube/field-type.ts";
import type { Shorthand } from "./shorthand.ts";

export function claimSpec({ storage, storageClassName, accessModes = ["ReadWriteOnce"] }: JsonObject): JsonObject {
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
