import { mapOf, STRING } from "../../kube/field-type.ts";
import type { Shorthand } from "./shorthand.ts";

export const secrets: Shorthand = {
  apiVersion: "v1",
  kind: "Secret",
  suffix: "-secret",
  copyField: "fromSecret",
  fields: () => ({ data: mapOf(STRING), type: STRING }),
  // Like that of any Secret, `stringData` is encoded over `data` before it is applied.
  expand: ({ data, type }, { source }) => ({ type: type ?? source?.type, data: source?.data, stringData: data }),
};
