// What a field's schema says about the values written beside it: defaults and enums.
import {
  asList,
  asObject,
  getKey,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
  stringifyJson,
} from "../../common/json.ts";
import { suggestion } from "../../common/suggest.ts";
import { type Diagnostics, quote } from "../diagnostics.ts";
import { type Origin, type SourceNode, toJson } from "../source.ts";
import { describeNode, isNull } from "../tree.ts";

export const OPEN = "x-kubernetes-preserve-unknown-fields";
export const INT_OR_STRING = "x-kubernetes-int-or-string";

const NOUNS: Record<string, string> = {
  string: "text",
  integer: "a whole number",
  number: "a number",
  boolean: "true or false",
  object: "a map",
  array: "a list",
};

/** The schema of one key of an object, if it declares one. */
export function schemaOfKey(schema: JsonObject, key: string): JsonObject | undefined {
  const found = getKey(schema.properties, key) ?? schema.additionalProperties;
  return isObject(found) ? found : undefined;
}

export function isOpen(schema: JsonObject): boolean {
  return schema[OPEN] === true || schema.additionalProperties === true;
}

/** The value as the field holds it. A misfit is reported, at `origin` if the node is not from the user's file. */
export function typedValue(node: SourceNode, schema: JsonObject, diagnostics: Diagnostics, origin?: Origin): Json {
  const place = origin ?? node.origin;
  if (isNull(node) && schema.nullable === true) return null;
  if (schema.type === "array" && node.kind === "list") {
    return node.items.map((item) => typedValue(item, asObject(schema.items), diagnostics, origin));
  }
  if (schema.type === "object" && node.kind === "map") {
    for (const key of asList(schema.required).map(String).filter((key) => !node.entries.has(key))) {
      diagnostics.error(place, `The value lacks the required field ${quote(key)}`);
    }
    return Object.fromEntries([...node.entries].map(([key, { keyOrigin, value }]) => {
      const field = schemaOfKey(schema, key);
      if (!field && !isOpen(schema)) {
        const hint = suggestion(key, Object.keys(asObject(schema.properties)));
        diagnostics.error(origin ?? keyOrigin, `The schema has no field ${quote(key)}`, hint);
      }
      return [key, typedValue(value, field ?? {}, diagnostics, origin)];
    }));
  }
  const value = schema.type === "string" && node.kind === "scalar" && !isNull(node) ? node.text : toJson(node);
  const expected = unmet(value, schema);
  if (expected) diagnostics.error(place, `The value must be ${expected}, got ${describeNode(node)}`);
  return value;
}

function unmet(value: Json, schema: JsonObject): string | undefined {
  const { type, minimum, maximum } = schema;
  const whole = typeof value === "bigint" || Number.isInteger(value);
  if (schema[INT_OR_STRING] === true && !whole && typeof value !== "string") return "a whole number or text";
  const fits = whole && (type === "integer" || type === "number") || type !== "object" && type === typeof value;
  if (type !== undefined && !fits) return NOUNS[String(type)];
  if (schema.enum && !asList(schema.enum).some((choice) => jsonEqual(choice, value))) {
    return `one of ${asList(schema.enum).map((choice) => stringifyJson(choice)).join(", ")}`;
  }
  if (typeof value !== "number") return undefined;
  if (typeof minimum === "number" && value < minimum) return `at least ${minimum}`;
  return typeof maximum === "number" && value > maximum ? `at most ${maximum}` : undefined;
}
