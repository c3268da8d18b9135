import { fieldsOf, pick, type Shorthand } from "./shorthand.ts";

const SPEC_FIELDS = ["podSelector", "policyTypes", "ingress", "egress"];

export const networkPolicies: Shorthand = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  suffix: "-netpol",
  fields: () => fieldsOf("networking.v1.NetworkPolicySpec", ...SPEC_FIELDS),
  expand: (fields) => ({ spec: pick(fields, ...SPEC_FIELDS) }),
};
