import { fieldsOf, type Shorthand } from "./shorthand.ts";

export const limitRanges: Shorthand = {
  apiVersion: "v1",
  kind: "LimitRange",
  suffix: "-limits",
  required: ["limits"],
  fields: () => fieldsOf("core.v1.LimitRangeSpec", "limits"),
  expand: ({ limits }) => ({ spec: { limits } }),
};
