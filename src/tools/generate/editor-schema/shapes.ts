// zod's JSON Schema says what a value is once it is loaded. This widens it to what may be written.
import * as z from "zod";
import { asList, asObject, entriesOf, isObject, type Json, type JsonObject } from "../../../common/json.ts";

/** Editors read YAML 1.2, in which most of these are text. */
export const BOOLEAN_TEXT = "^(?:[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|true|True|TRUE|false|False|FALSE)$";
export const NUMBER_TEXT = "^-?[0-9]+(?:\\.[0-9]+)?$";
export const SCRATCH_KEYS: JsonObject = { "^x-": { description: "Yours, such as for YAML anchors; has no effect" } };

const WRITTEN_AS: Readonly<Record<string, JsonObject>> = {
  string: { type: ["string", "number", "boolean", "null"] },
  boolean: { type: ["boolean", "string", "null"], pattern: BOOLEAN_TEXT },
  integer: { type: ["integer", "string", "null"], pattern: NUMBER_TEXT },
  number: { type: ["number", "string", "null"], pattern: NUMBER_TEXT },
  object: { type: ["object", "null"] },
  array: { type: ["array", "null"] },
};

/** Draft 7 ignores whatever is beside `$ref`, so it is wrapped to leave room for a description. */
export function reference(name: string): JsonObject {
  return { allOf: [{ $ref: `#/definitions/${name}` }] };
}

/** A Komposer may override part of a map, so keys are required only in what it replaces `whole`, such as a list. */
export function fromShape(
  shape: z.ZodType,
  shared: ReadonlyMap<z.core.$ZodType, string>,
  { whole = false } = {},
): JsonObject {
  const { $schema: _, ...schema } = z.toJSONSchema(shape, {
    target: "draft-7",
    io: "input",
    override({ zodSchema, jsonSchema }) {
      const inner = zodSchema instanceof z.ZodOptional ? zodSchema.unwrap() : zodSchema;
      const name = inner === shape ? undefined : shared.get(inner);
      if (!name) return;
      for (const key of Object.keys(jsonSchema)) if (key !== "description") delete jsonSchema[key];
      Object.assign(jsonSchema, reference(name));
    },
  });
  return widen(schema as JsonObject, whole);
}

function widen(schema: JsonObject, whole: boolean): JsonObject {
  const { type, properties, additionalProperties, items, anyOf } = schema;
  // zod writes a union of plain scalars as a list of types.
  if (Array.isArray(type)) {
    return widen({ ...schema, type: undefined, anyOf: type.map((one) => ({ type: one })) }, whole);
  }
  const below = (inner: Json) => widen(asObject(inner), whole);
  return {
    ...schema,
    ...WRITTEN_AS[`${type}`],
    propertyNames: undefined,
    required: whole ? schema.required : undefined,
    ...schema.enum && { enum: [...asList(schema.enum), null] },
    ...isObject(properties) && {
      properties: Object.fromEntries(entriesOf(properties).map(([key, inner]) => [key, below(inner)])),
    },
    ...isObject(additionalProperties) && { additionalProperties: below(additionalProperties) },
    ...type === "object" && { patternProperties: SCRATCH_KEYS },
    ...isObject(items) && { items: widen(items, true) },
    ...anyOf && { anyOf: asList(anyOf).map(below) },
  };
}
