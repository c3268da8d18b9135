// What conversion needs of a CRD's OpenAPI schemas. No JSON Schema library has both Go's patterns and 64-bit integers.
import { asList, entriesOf, getKey, getPath, isObject, type Json, jsonEqual, type JsonObject } from "../common/json.ts";
import { recover } from "../expression/errors.ts";
import type { Path } from "../expression/expression.ts";
import { compileRegex, printValue, TemplateError } from "../template/mod.ts";

/** By version, served or not. */
export function schemasOf(crd: JsonObject): Map<string, Json | undefined> {
  const versions = asList(getPath(crd, ["spec", "versions"]));
  return new Map(
    versions.map((version) => [String(getKey(version, "name")), getPath(version, ["schema", "openAPIV3Schema"])]),
  );
}

const ANYTHING: JsonObject = { "x-kubernetes-preserve-unknown-fields": true };

/** Undefined if the server would prune the key. With no schema at all, everything is kept. */
export function schemaOfKey(schema: Json | undefined, key: string): JsonObject | undefined {
  if (!isObject(schema)) return ANYTHING;
  const declared = getKey(schema.properties, key) ?? schema.additionalProperties;
  if (isObject(declared)) return declared;
  const isEmbedded = schema["x-kubernetes-embedded-resource"] && ["apiVersion", "kind", "metadata"].includes(key);
  return declared === true || isEmbedded || schema["x-kubernetes-preserve-unknown-fields"] ? ANYTHING : undefined;
}

export function schemaAt(schema: Json | undefined, path: Path): JsonObject | undefined {
  const root = isObject(schema) ? schema : ANYTHING;
  return path.reduce<JsonObject | undefined>((parent, key) => parent && schemaOfKey(parent, key), root);
}

export function isRequired(root: Json | undefined, path: Path): boolean {
  return asList(schemaAt(root, path.slice(0, -1))?.required).includes(path.at(-1)!);
}

const TYPE_TESTS: Readonly<Record<string, (value: Json) => boolean>> = {
  object: isObject,
  array: Array.isArray,
  string: (value) => typeof value === "string",
  boolean: (value) => typeof value === "boolean",
  integer: (value) => typeof value === "bigint" || Number.isInteger(value),
  number: (value) => typeof value === "bigint" || typeof value === "number",
};

/** The types that the schema allows. Empty if it allows any. */
export function typesOf(schema: JsonObject): string[] {
  return schema["x-kubernetes-int-or-string"] ? ["integer", "string"] : schema.type ? [`${schema.type}`] : [];
}

export function hasType(value: Json, schema: JsonObject): boolean {
  const types = typesOf(schema);
  return types.length === 0 || types.some((type) => TYPE_TESTS[type]?.(value));
}

/** Every way in which `value` breaks its schema. CEL rules, formats and `oneOf` are not checked. */
export function* violations(value: Json, schema: JsonObject, path = ""): Generator<string> {
  const problem = ownViolation(value, schema);
  if (problem) return yield `${path} ${problem}`;
  if (Array.isArray(value) && isObject(schema.items)) {
    for (const [index, item] of value.entries()) yield* violations(item, schema.items, `${path}[${index}]`);
  }
  if (!isObject(value)) return;
  const below = (key: Json) => path ? `${path}.${key}` : `${key}`;
  for (const key of asList(schema.required)) {
    if (getKey(value, `${key}`) === undefined) yield `${below(key)} is required`;
  }
  for (const [key, item] of entriesOf(value)) {
    const itemSchema = schemaOfKey(schema, key);
    if (!itemSchema) yield `${below(key)} is not in the schema`;
    else if (itemSchema !== ANYTHING) yield* violations(item, itemSchema, below(key));
  }
}

export function accepts(schema: JsonObject, value: Json): boolean {
  return violations(value, schema).next().done === true;
}

/** What is wrong with the value itself, leaving aside what is in it. */
export function ownViolation(value: Json, schema: JsonObject): string | undefined {
  if (value === null) return schema.nullable || !schema.type ? undefined : "must not be null";
  if (!hasType(value, schema)) return `must be of type ${typesOf(schema).join(" or ")}`;
  if (Array.isArray(schema.enum) && !schema.enum.some((option) => jsonEqual(option, value))) {
    return `must be one of ${printValue(schema.enum)}`;
  }
  if (typeof value === "number" || typeof value === "bigint") {
    const isExcluded = (schema.exclusiveMinimum && value === schema.minimum) ||
      (schema.exclusiveMaximum && value === schema.maximum);
    return isExcluded ? `must not be ${value}` : outOfRange(value, schema.minimum, schema.maximum);
  }
  if (Array.isArray(value)) return outOfRange(value.length, schema.minItems, schema.maxItems, " items long");
  if (isObject(value)) {
    return outOfRange(Object.keys(value).length, schema.minProperties, schema.maxProperties, " keys long");
  }
  if (typeof value !== "string") return undefined;
  if (typeof schema.pattern === "string" && !matches(schema.pattern, value)) return `must match ${schema.pattern}`;
  const isBounded = schema.minLength !== undefined || schema.maxLength !== undefined;
  return isBounded ? outOfRange([...value].length, schema.minLength, schema.maxLength, " characters long") : undefined;
}

function outOfRange(size: number | bigint, least?: Json, most?: Json, unit = ""): string | undefined {
  if (typeof least === "number" && size < least) return `must be at least ${least}${unit}`;
  return typeof most === "number" && size > most ? `must be at most ${most}${unit}` : undefined;
}

function matches(pattern: string, text: string): boolean {
  // The server has accepted the pattern, so being unable to run it is no reason to refuse a value.
  return recover(() => compileRegex(pattern).test(text), TemplateError, () => true);
}
