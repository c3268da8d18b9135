import * as z from "zod";
import { parseFieldPath } from "../../common/field-path.ts";
import { userMaps } from "../conform.ts";
import { oneOrMany, pluralName, text, wholeNumber } from "./values.ts";

export const OPENAPI_TYPES = ["string", "integer", "number", "boolean", "object", "array"] as const;
export const COLUMN_TYPES = ["string", "integer", "number", "boolean", "date"] as const;

const column = z.strictObject({
  name: text.describe("The column's heading"),
  jsonPath: text.describe("The field to show, such as .spec.image"),
  type: z.enum(COLUMN_TYPES).optional().describe("How to show it; as the schema says unless set"),
  format: text.optional().describe("An OpenAPI format"),
  description: z.string().optional().describe("What the column shows"),
  priority: wholeNumber(0, 1000).optional().describe("Above 0, the column shows only with `-o wide`"),
});

const path = z.string().refine(parseFieldPath, "a path such as spec.replicas");

const scale = z.strictObject({
  spec: path.describe("The integer in spec that holds the wanted number of replicas, such as spec.replicas"),
  status: path.describe("The integer in status that holds the present number, such as status.replicas"),
  selector: path.optional().describe(
    "The string that selects the pods, which an autoscaler needs; see `labelSelector`",
  ),
});

export const schema = z.strictObject({
  spec: z.unknown().optional().describe("The fields of spec, in short form or as OpenAPI v3; free-form unless set"),
  status: z.unknown().optional().describe("The fields of status, beside conditions and observedGeneration"),
  shortNames: oneOrMany(pluralName).optional().describe("Other names for kubectl"),
  columns: z.union([z.array(column), z.record(z.string(), text)]).optional()
    .describe("What `kubectl get` shows: a list of columns, or a map from heading to path"),
  scale: scale.optional().describe("Gives the scale subresource, for `kubectl scale` and autoscalers"),
});

const count = wholeNumber(0, Number.MAX_SAFE_INTEGER);
const bound = z.union([z.number({ error: "a number" })]);
const anything = z.unknown();
const flag = z.boolean();

/** One level of OpenAPI, as far as a CRD may use it. Nested fields are read separately, since they may be short. */
export const openApi = z.strictObject({
  type: z.enum(OPENAPI_TYPES),
  title: z.string(),
  description: z.string(),
  format: text,
  default: anything,
  example: anything,
  externalDocs: anything,
  enum: z.array(anything),
  nullable: flag,
  minimum: bound,
  maximum: bound,
  exclusiveMinimum: flag,
  exclusiveMaximum: flag,
  multipleOf: bound,
  minLength: count,
  maxLength: count,
  pattern: text,
  items: anything,
  minItems: count,
  maxItems: count,
  uniqueItems: flag,
  properties: z.record(z.string(), anything),
  additionalProperties: anything,
  required: z.union([flag, z.array(text)]),
  minProperties: count,
  maxProperties: count,
  allOf: z.array(anything),
  anyOf: z.array(anything),
  oneOf: z.array(anything),
  not: anything,
  "x-kubernetes-preserve-unknown-fields": flag,
  "x-kubernetes-int-or-string": flag,
  "x-kubernetes-embedded-resource": flag,
  "x-kubernetes-list-type": z.enum(["atomic", "set", "map"]),
  "x-kubernetes-list-map-keys": z.array(text),
  "x-kubernetes-map-type": z.enum(["granular", "atomic"]),
  "x-kubernetes-validations": z.array(anything),
}).partial();
userMaps.add(openApi);
