// The kinds that hold settings, and that can be copies of other objects.
import { asObject } from "../../common/json.ts";
import { mapOf, STRING } from "../../kube/field-type.ts";
import { CERTIFICATE_KEYS, placeholders } from "../../metadata/certificate.ts";
import type { Shorthand } from "./shorthand.ts";
import { TLS } from "./tls.ts";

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

export const secrets: Shorthand = {
  apiVersion: "v1",
  kind: "Secret",
  suffix: "-secret",
  copyField: "fromSecret",
  fields: () => ({ data: mapOf(STRING), type: STRING, tls: TLS }),
  // Like that of any Secret, `stringData` is encoded over `data` before it is applied.
  expand: ({ data, type, tls }, { source }) =>
    tls
      ? { type: type ?? "kubernetes.io/tls", stringData: { ...asObject(data), ...placeholders(CERTIFICATE_KEYS) } }
      : { type: type ?? source?.type, data: source?.data, stringData: data },
};
