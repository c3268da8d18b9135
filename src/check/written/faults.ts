// Finds what the API server would refuse in a draft.
import { asList, getKey, isObject, type Json, type JsonObject } from "../../common/json.ts";
import { ownViolation } from "../../conversion/schema.ts";
import { builtinType } from "../../kube/builtin-kinds-types.ts";
import { ANY, type FieldType } from "../../kube/field-type.ts";
import { asResource, type KindInfo } from "../../kube/openapi.ts";
import { CONTAINERS } from "./builtin/containers.ts";
import { NETWORKING } from "./builtin/networking.ts";
import { PODS } from "./builtin/pods.ts";
import { SETTINGS } from "./builtin/settings.ts";
import { WORKLOADS } from "./builtin/workloads.ts";
import { hasHole } from "./draft.ts";
import { integer, labelKey, metadata, quantity } from "./formats.ts";
import { type Fault, Part } from "./part.ts";
import { each, fields, type Rule } from "./rules.ts";

export const BUILTIN_RULES = { ...CONTAINERS, ...PODS, ...WORKLOADS, ...NETWORKING, ...SETTINGS };

const RULES = new Map<FieldType, Rule>(
  Object.entries(BUILTIN_RULES).map(([definition, rules]) => [builtinType(definition), fields(rules)]),
);

/** Even a kind with no schema has metadata. */
const UNKNOWN_KIND = asResource(ANY);

export function typeOfKind(kind: KindInfo | undefined): FieldType {
  return kind && kind.type.type !== "any" ? kind.type : UNKNOWN_KIND;
}

export function faultsOf(draft: Json, kind: KindInfo | undefined): Fault[] {
  const root = new Part(draft, typeOfKind(kind));
  metadata(root.at("metadata"));
  each(labelKey)(root.at("metadata", "finalizers"));
  followType(root);
  if (isObject(kind?.schema)) followSchema(root, kind.schema);
  return root.faults;
}

function followType(part: Part): void {
  if (part.type.type === "any") return;
  if (part.type.type === "quantity") quantity(part);
  if (part.type.type === "integer") integer(part);
  if (typeof part.value !== "object") return;
  if (isObject(part.value)) RULES.get(part.type)?.(part);
  for (const inner of Array.isArray(part.value) ? part.items : part.entries) followType(inner);
}

/** The runtime writes these, or takes them off. */
const NOT_AS_WRITTEN = ["apiVersion", "kind", "metadata", "status"];

function followSchema(part: Part, schema: JsonObject): void {
  const { value, items, entries } = part;
  if (value === undefined || hasHole(value)) return;
  const isWhole = [...items, ...entries].every(({ isSet, key }) => isSet && !hasHole(key));
  // Defaults may add keys, and an `enum` of maps or lists compares all that is in them.
  const own = typeof value === "object" ? { ...schema, enum: undefined, minProperties: undefined } : schema;
  const problem = isWhole && ownViolation(value, own);
  if (problem) part.refuse(typeof value === "object" ? problem : `${problem}, got ${part.shown}`);
  for (const key of isObject(value) ? asList(schema.required).map(String) : []) {
    const isFilled = getKey(getKey(schema.properties, key), "default") !== undefined;
    const isAdded = part.path.length === 0 && NOT_AS_WRITTEN.includes(key);
    if (!isFilled && !isAdded && part.at(key).value === undefined) part.at(key).require();
  }
  for (const inner of [...items, ...entries]) {
    const declared = Array.isArray(value) ? schema.items : getKey(schema.properties, inner.key);
    const below = declared ?? schema.additionalProperties;
    if (isObject(below) && !(part.path.length === 0 && inner.key === "metadata")) followSchema(inner, below);
  }
}
