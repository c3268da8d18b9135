import { fieldsOf, pick, type Shorthand } from "./shorthand.ts";

const SPEC_FIELDS = ["hard", "scopes", "scopeSelector"];

export const resourceQuotas: Shorthand = {
  apiVersion: "v1",
  kind: "ResourceQuota",
  suffix: "-quota",
  fields: () => fieldsOf("core.v1.ResourceQuotaSpec", ...SPEC_FIELDS),
  expand: (fields) => ({ spec: pick(fields, ...SPEC_FIELDS) }),
};
