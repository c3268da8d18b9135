// The kinds that route or limit traffic.
import { asObject, isObject } from "../../common/json.ts";
import { builtinType } from "../../kube/builtin-kinds-types.ts";
import { BOOLEAN, INT_OR_STRING, STRING } from "../../kube/field-type.ts";
import { defaultSelector, MAIN } from "./pod-template.ts";
import { fieldsOf, onlySibling, pick, type Shorthand, specOf } from "./shorthand.ts";

const PORT_FIELDS = ["port", "targetPort", "protocol"];

export const services: Shorthand = {
  apiVersion: "v1",
  kind: "Service",
  suffix: "-svc",
  fields: () => ({
    ...fieldsOf("core.v1.ServicePort", ...PORT_FIELDS),
    ...fieldsOf("core.v1.ServiceSpec", "type", "selector"),
    headless: BOOLEAN,
  }),
  expand: (fields, context) => ({
    spec: {
      type: fields.type,
      clusterIP: fields.headless ? "None" : undefined,
      selector: defaultSelector(fields.selector, context),
      ports: fields.port === undefined ? undefined : [{ name: MAIN, ...pick(fields, ...PORT_FIELDS) }],
    },
  }),
};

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
    const name = fields.serviceName ?? onlySibling(context, "serviceName", "Service").name;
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

export const networkPolicies: Shorthand = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  suffix: "-netpol",
  ...specOf("networking.v1.NetworkPolicySpec", "podSelector", "policyTypes", "ingress", "egress"),
};
