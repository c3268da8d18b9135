import { asObject } from "../../common/json.ts";
import { mapOf, STRING } from "../../kube/field-type.ts";
import type { Shorthand } from "./shorthand.ts";

export const configMaps: Shorthand = {
  apiVersion: "v1",
  kind: "ConfigMap",
  suffix: "-config",
  copyField: "fromConfigMap",
  fields: () => ({ data: mapOf(STRING) }),
  expand: ({ data }, { source }) => ({
    data: source?.data ? { ...asObject(source.data), ...asObject(data) } : data,
    binaryData: source?.binaryData,
  }),
};
