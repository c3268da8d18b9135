// Namespaces, and the limits that apply within one.
import { type Shorthand, specOf } from "./shorthand.ts";

export const namespaces: Shorthand = { apiVersion: "v1", kind: "Namespace", suffix: "-ns" };

export const limitRanges: Shorthand = {
  apiVersion: "v1",
  kind: "LimitRange",
  suffix: "-limits",
  required: ["limits"],
  ...specOf("core.v1.LimitRangeSpec", "limits"),
};

export const resourceQuotas: Shorthand = {
  apiVersion: "v1",
  kind: "ResourceQuota",
  suffix: "-quota",
  ...specOf("core.v1.ResourceQuotaSpec", "hard", "scopes", "scopeSelector"),
};
