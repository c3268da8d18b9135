import { parseFieldPath } from "../common/field-path.ts";
import {
  asList,
  asObject,
  asText,
  entriesOf,
  getKey,
  getPath,
  isObject,
  type Json,
  type JsonObject,
} from "../common/json.ts";
import { builtinType } from "./builtin-kinds-types.ts";
import { ANY, type FieldType, INT_OR_STRING, listOf, mapOf, QUANTITY, STRING } from "./field-type.ts";
import type { ApiResource } from "./objects.ts";

export interface KindInfo {
  resource: ApiResource;
  type: FieldType;
  /** Of a CRD, where it could be read. */
  storageVersion?: string;
  /** The field that the scale subresource of a CRD sets. */
  replicasPath?: readonly string[];
  /** The OpenAPI schema that `type` was made from, where a CRD could be read. */
  schema?: Json;
  /** The server had not published its schema, so `type` accepts anything. */
  isUnpublished?: true;
}

type Resolve = (definition: string) => FieldType;

const REFERENCE_PREFIX = "#/components/schemas/";

/** The type that a CRD's schema describes. */
export function typeOfSchema(schema: Json | undefined): FieldType {
  return convert(schema, () => ANY);
}

/** One for each served version. */
export function kindsOfCrd(crd: JsonObject): KindInfo[] {
  const spec = asObject(crd.spec);
  const names = asObject(spec.names);
  const versions = asList(spec.versions).map(asObject);
  const storage = versions.find((version) => version.storage === true);
  return versions.filter((version) => version.served === true).map((version) => ({
    resource: {
      group: asText(spec.group),
      version: asText(version.name),
      kind: asText(names.kind),
      plural: asText(names.plural),
      namespaced: spec.scope !== "Cluster",
      hasStatus: isObject(getPath(version, ["subresources", "status"])),
    },
    type: asResource(typeOfSchema(getPath(version, ["schema", "openAPIV3Schema"]))),
    schema: getPath(version, ["schema", "openAPIV3Schema"]),
    replicasPath: parseFieldPath(asText(getPath(version, ["subresources", "scale", "specReplicasPath"]))),
    storageVersion: storage && asText(storage.name),
  }));
}

/** One of the documents under `/openapi/v3`. The types that it gives don't keep it in memory. */
export class OpenApiDocument {
  readonly #schemas: JsonObject;
  readonly #types = new Map<string, FieldType>();

  constructor(document: Json) {
    this.#schemas = asObject(getPath(document, ["components", "schemas"]));
  }

  /** The definitions that have been converted so far, by name. */
  get types(): ReadonlyMap<string, FieldType> {
    return this.#types;
  }

  /** The type of a kind exactly as the document gives it, if it has that kind. */
  typeOfKind({ group, version, kind }: ApiResource): FieldType | undefined {
    const found = entriesOf(this.#schemas).find(([, schema]) =>
      asList(getKey(schema, "x-kubernetes-group-version-kind")).map(asObject)
        .some((gvk) => gvk.group === group && gvk.version === version && gvk.kind === kind)
    );
    return found && this.#resolve(found[0]);
  }

  #resolve(name: string): FieldType {
    const known = this.#types.get(name);
    if (known) return known;
    if (name.endsWith(".api.resource.Quantity")) return QUANTITY;
    const schema = asObject(getKey(this.#schemas, name));
    // A definition may contain itself, so its type is registered before its fields are filled in.
    const fields = new Map<string, FieldType>();
    const shell: FieldType = isObject(schema.properties) ? { type: "object", fields, open: isOpen(schema) } : ANY;
    this.#types.set(name, shell);
    const type = convert(schema, (definition) => this.#resolve(definition));
    // An object that lists nothing, such as RawExtension, holds anything.
    if (type.type === "object") type.fields.forEach((field, key) => fields.set(key, field));
    else this.#types.set(name, type);
    return this.#types.get(name)!;
  }
}

/** Adds the fields that every object has, whatever its schema says of them. */
export function asResource(type: FieldType): FieldType {
  const fields = new Map(type.type === "object" ? type.fields : []);
  fields.set("apiVersion", STRING).set("kind", STRING).set("metadata", builtinType("meta.v1.ObjectMeta"));
  return { type: "object", fields, open: type.type !== "object" || type.open };
}

function convert(schema: Json | undefined, resolve: Resolve): FieldType {
  if (!isObject(schema)) return ANY;
  // The server wraps a reference in `allOf` to give it a description.
  const reference = schema.$ref ?? getPath(schema, ["allOf", "0", "$ref"]);
  if (typeof reference === "string") return resolve(reference.slice(REFERENCE_PREFIX.length));
  if (schema["x-kubernetes-int-or-string"] === true || schema.format === "int-or-string") return INT_OR_STRING;
  switch (schema.type) {
    case "string":
    case "integer":
    case "number":
    case "boolean":
      return { type: schema.type };
    case "array":
      return convertList(schema, resolve);
    default: {
      if (schema.type !== "object" && !isObject(schema.properties)) return ANY;
      const type = convertObject(schema, resolve);
      return schema["x-kubernetes-embedded-resource"] === true ? asResource(type) : type;
    }
  }
}

function convertList(schema: JsonObject, resolve: Resolve): FieldType {
  // A list that keeps unknown fields keeps them in its items.
  const inherited = isOpen(schema) && { "x-kubernetes-preserve-unknown-fields": true };
  const items = convert({ ...asObject(schema.items), ...inherited }, resolve);
  const keys = mergeKeys(schema).map(asText);
  return keys.length > 0 ? { type: "list", items, keys } : listOf(items);
}

function mergeKeys(list: JsonObject): Json[] {
  const listType = list["x-kubernetes-list-type"];
  if (listType !== undefined) return listType === "map" ? asList(list["x-kubernetes-list-map-keys"]) : [];
  // Without a list type, server-side apply follows the markers of strategic merge patch.
  const key = list["x-kubernetes-patch-merge-key"];
  return key !== undefined && asText(list["x-kubernetes-patch-strategy"]).includes("merge") ? [key] : [];
}

function convertObject(schema: JsonObject, resolve: Resolve): FieldType {
  const properties = entriesOf(asObject(schema.properties));
  if (properties.length === 0 && schema.additionalProperties) {
    return mapOf(convert(schema.additionalProperties, resolve));
  }
  const fields = new Map(properties.map(([key, property]) => [key, convert(property, resolve)]));
  return { type: "object", fields, open: isOpen(schema) };
}

function isOpen(schema: JsonObject): boolean {
  return schema["x-kubernetes-preserve-unknown-fields"] === true || Boolean(schema.additionalProperties);
}
