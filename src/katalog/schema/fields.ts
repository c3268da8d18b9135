// Turns a field of `schema`, in any mix of the short forms and OpenAPI, into the OpenAPI that a CRD takes.
import { asList, asObject, entriesOf, getKey, type JsonObject, setKey } from "../../common/json.ts";
import { nearest, suggestion } from "../../common/suggest.ts";
import { conform } from "../conform.ts";
import { type Diagnostics, quote } from "../diagnostics.ts";
import { openApi, OPENAPI_TYPES } from "../shape/schema.ts";
import { itemsAt, type MapNode, nodeAt, originOfKey, type SourceNode, textAt, toJson } from "../source.ts";
import { type Field, readShortForm } from "./short-form.ts";
import { INT_OR_STRING, isOpen, OPEN, typedValue } from "./values.ts";

const KEYWORDS = Object.keys(openApi.shape);
/** Any of these could refuse an empty object, and then Kubernetes would refuse it as a default. */
const DEMANDS = ["required", "minProperties", "allOf", "anyOf", "oneOf", "not", "enum"];

/** `hint` is the likely fix if the node turns out not to be a field at all. */
export function readField(node: SourceNode, diagnostics: Diagnostics, hint?: string): Field {
  const field = readForm(node, diagnostics, hint);
  const { schema } = field;
  // Kubernetes fills in a default only where the parent exists.
  const hasDefaults = entriesOf(asObject(schema.properties)).some(([, item]) => getKey(item, "default") !== undefined);
  if (hasDefaults && schema.default === undefined && !DEMANDS.some((key) => key in schema)) schema.default = {};
  return field;
}

function readForm(node: SourceNode, diagnostics: Diagnostics, hint?: string): Field {
  if (node.kind === "scalar") return readShortForm(node, diagnostics, hint);
  if (node.kind === "map") {
    if (isOpenApi(node)) return readOpenApi(node, diagnostics);
    if (node.entries.size === 0) return { schema: { type: "object", [OPEN]: true }, required: false };
    return { schema: { type: "object", ...readProperties(node, diagnostics, nearMiss(node)) }, required: false };
  }
  const [item, second] = node.items;
  if (item && !second) {
    return { schema: { type: "array", items: readElement(item, diagnostics, hint) }, required: false };
  }
  const fix = hint ?? 'Write "[]string", or [{name: string}]. For a choice, write {type: string, enum: […]}';
  diagnostics.error(node.origin, `A list type has one item, which describes them all, got ${node.items.length}`, fix);
  return { schema: { [OPEN]: true }, required: false };
}

function isOpenApi(node: MapNode): boolean {
  return isTyped(node) && [...node.entries.keys()].every((key) => KEYWORDS.includes(key));
}

/** Two extensions stand in for `type`, and `true` could not be a field's short form. */
function isTyped(node: MapNode): boolean {
  if (nodeAt(node, "type")) return OPENAPI_TYPES.some((type) => type === textAt(node, "type"));
  return [OPEN, INT_OR_STRING].some((key) => textAt(node, key) === "true");
}

/** Explains why a map that may have been meant as OpenAPI was read as fields. */
function nearMiss(node: MapNode): string | undefined {
  const stray = [...node.entries.keys()].find((key) => !KEYWORDS.includes(key));
  if (stray === undefined) return `If this map is OpenAPI, its "type" must be one of: ${OPENAPI_TYPES.join(", ")}`;
  if (!isTyped(node)) return undefined;
  const meant = nearest(stray, KEYWORDS);
  const reason = `This map is read as fields, because ${quote(stray)} is not an OpenAPI keyword`;
  return meant ? `${reason}. Did you mean "${meant}"?` : reason;
}

function readProperties(node: MapNode, diagnostics: Diagnostics, hint?: string): JsonObject {
  const properties: JsonObject = {};
  const required: string[] = [];
  for (const [name, { value }] of node.entries) {
    const field = readField(value, diagnostics, hint);
    setKey(properties, name, field.schema);
    if (field.required) required.push(name);
  }
  return { ...(required.length > 0 && { required }), properties };
}

/** An item of a list or a value of a map, which is never absent. */
function readElement(node: SourceNode, diagnostics: Diagnostics, hint?: string): JsonObject {
  const { schema, required } = readForm(node, diagnostics, hint);
  if (required) {
    const fix = 'To require the list or map itself, write "[]string!", or add "required: true" to its OpenAPI';
    diagnostics.error(node.origin, "Only a named field can be required", fix);
  }
  return schema;
}

function readOpenApi(written: MapNode, diagnostics: Diagnostics): Field {
  const node = conform(openApi, written, "The field", diagnostics) as MapNode;
  const { required, enum: _choices, default: _fallback, ...schema } = toJson(node) as JsonObject;

  const properties = nodeAt(node, "properties");
  if (properties?.kind === "map") Object.assign(schema, readProperties(properties, diagnostics));
  for (const key of ["items", "additionalProperties"]) {
    const element = nodeAt(node, key);
    if (!element) delete schema[key];
    else if (key === "items" || typeof schema[key] !== "boolean") schema[key] = readElement(element, diagnostics);
  }
  // A CRD drops undeclared fields anyway, and Kubernetes refuses to be told so.
  if (properties && schema.additionalProperties === false) delete schema.additionalProperties;
  if (schema[OPEN] === false) delete schema[OPEN];
  const names = new Set([...asList(required), ...asList(schema.required)]);
  if (names.size > 0) schema.required = [...names];
  checkStructure(node, schema, diagnostics);

  const choices = itemsAt(node, "enum").map((choice) => typedValue(choice, schema, diagnostics));
  if (choices.length > 0) schema.enum = choices;
  const fallback = nodeAt(node, "default");
  if (fallback) schema.default = typedValue(fallback, schema, diagnostics);
  return { schema, required: required === true };
}

/** What the API server would refuse with no position, or accept and then drop data for. */
function checkStructure(node: MapNode, schema: JsonObject, diagnostics: Diagnostics): void {
  function refuse(key: string, message: string, hint: string): void {
    diagnostics.error(originOfKey(node, key), message, hint);
  }
  if (schema.type === "array" && !schema.items) refuse("type", 'An array needs "items"', 'Add "items: string"');
  for (const [key, type] of Object.entries({ items: "array", properties: "object", additionalProperties: "object" })) {
    if (schema[key] && schema.type !== type) refuse(key, `Only an ${type} has "${key}"`, `Write "type: ${type}"`);
  }
  if (schema.uniqueItems) {
    refuse("uniqueItems", 'A CRD cannot have "uniqueItems"', 'Write "x-kubernetes-list-type: set"');
  }
  if (schema.properties && schema.additionalProperties && schema.additionalProperties !== true) {
    refuse("additionalProperties", 'A CRD cannot have both "properties" and "additionalProperties"', "Remove one");
  }
  if (schema.type !== "object" || isOpen(schema) || schema.additionalProperties) return;

  const fields = Object.keys(asObject(schema.properties));
  if (fields.length === 0) {
    const hint = 'List its "properties", or write just "object" for a free-form one';
    diagnostics.warning(node.origin, "This object has no fields, so Kubernetes will drop whatever is put in it", hint);
  }
  for (const item of itemsAt(node, "required").filter((item) => !fields.includes(textAt(item)!))) {
    const name = textAt(item)!;
    diagnostics.error(item.origin, `The required field ${quote(name)} is not declared`, suggestion(name, fields));
  }
}
