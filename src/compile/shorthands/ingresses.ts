import { asObject, isObject } from "../../common/json.ts";
import { builtinType } from "../../kube/builtin-kinds.ts";
import { INT_OR_STRING, STRING } from "../../kube/field-type.ts";
import { MAIN } from "./pod-template.ts";
import { onlySibling, type Shorthand } from "./shorthand.ts";

export const ingresses: Shorthand = {
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  suffix: "-ingress",
  fields: () => ({
    host: STRING,
    path: STRING,
    pathType: STRING,
    serviceName: STRING,
    servicePort: INT_OR_STRING,
    ingressClass: STRING,
    tls: builtinType("networking.v1.IngressTLS"),
  }),
  expand(fields, context) {
    const { host, path = "/", pathType = "Prefix", servicePort = MAIN } = fields;
    const name = fields.serviceName ??
      onlySibling(context, "serviceName", "Service", ({ kind }) => kind === "Service").name;
    const port = typeof servicePort === "string" ? { name: servicePort } : { number: servicePort };
    // A `tls` whose fields were all missing from the CR means no TLS.
    const hasTls = isObject(fields.tls) && Object.keys(fields.tls).length > 0;
    return {
      spec: {
        ingressClassName: fields.ingressClass,
        tls: hasTls ? [{ hosts: host ? [host] : undefined, ...asObject(fields.tls) }] : undefined,
        rules: [{ host, http: { paths: [{ path, pathType, backend: { service: { name, port } } }] } }],
      },
    };
  },
};
