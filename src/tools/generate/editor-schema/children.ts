import { asObject, type JsonObject } from "../../../common/json.ts";
import { shorthandFields } from "../../../compile/children.ts";
import { SHORTHANDS } from "../../../compile/shorthands/mod.ts";
import type { FieldType } from "../../../kube/field-type.ts";
import { describeField } from "./descriptions.ts";
import { BOOLEAN_TEXT, NUMBER_TEXT, reference, SCRATCH_KEYS } from "./shapes.ts";

const TEMPLATE = "\\{\\{";
const TEXT: JsonObject = { type: ["string", "number", "boolean", "null"] };
const ANY_MAP: JsonObject = { type: ["object", "string", "null"], pattern: TEMPLATE };

const DIRECTIVES: JsonObject = {
  $when: { description: "Leaves this out unless all these conditions hold", ...reference("conditions") },
  $forEach: { description: "In a list, makes one item for each element", ...reference("option.forEach") },
};

const MANIFEST_KEYS: JsonObject = {
  apiVersion: { description: "The child's group and version, such as apps/v1", ...TEXT },
  kind: { description: "The child's kind", ...TEXT },
  metadata: { description: "The child's name, namespace, labels and annotations", ...ANY_MAP },
};

/** `children`, which is a block such as `onCreate`, and all that it refers to. `options` are those of every child. */
export function childDefinitions(options: JsonObject, otherLists: JsonObject): JsonObject {
  const definitions: JsonObject = {};
  const types = new TypeSchemas(definitions);
  const common: JsonObject = {
    patch: { description: "A partial manifest laid over the result", ...ANY_MAP },
    enabled: { description: "In a Komposer, `false` removes the imported child with this `id` or `name`" },
  };
  for (const [key, option] of Object.entries(options)) {
    definitions[`option.${key}`] = option;
    common[key] = { description: asObject(option).description, ...reference(`option.${key}`) };
  }

  const lists = { ...otherLists };
  function addList(name: string, description: string, fields: JsonObject, additionalProperties = false): void {
    const properties = { ...fields, ...common };
    const items = {
      type: ["object", "string"],
      pattern: "^\\$replace$",
      properties,
      patternProperties: SCRATCH_KEYS,
      additionalProperties,
    };
    definitions[name] = { type: ["array", "null"], items };
    lists[name] = { description, ...reference(name) };
  }

  for (const [list, shorthand] of SHORTHANDS) {
    const fields = Object.entries(shorthandFields(shorthand))
      .map(([key, type]) => [key, { description: describeField(list, key), ...types.of(type, key) }]);
    if (list === "jobs") {
      const properties = { ...Object.fromEntries(fields), name: undefined, patch: common.patch };
      definitions.stepJob = {
        type: "object",
        properties,
        patternProperties: SCRATCH_KEYS,
        additionalProperties: false,
      };
    }
    const needs = shorthand.required ? `; each needs ${shorthand.required.join(" and ")}` : "";
    addList(list, `Children of the kind ${shorthand.kind}, in short form${needs}`, Object.fromEntries(fields));
  }
  const manifest = { description: "The whole manifest, with templates", ...ANY_MAP, properties: MANIFEST_KEYS };
  addList("resources", "Children of any kind, each with its `manifest`", { manifest });
  addList("custom", "Manifests written inline, with the options beside their keys", MANIFEST_KEYS, true);

  const block = { properties: lists, patternProperties: SCRATCH_KEYS, additionalProperties: false };
  return { children: { type: ["object", "null"], ...block }, ...definitions };
}

/** Kubernetes' types as schemas in which any value may be a template. Each object type is defined once. */
class TypeSchemas {
  readonly #definitions: JsonObject;
  readonly #names = new Map<string, string>();

  constructor(definitions: JsonObject) {
    this.#definitions = definitions;
  }

  /** `key` is the field that has this type. */
  of(type: FieldType, key: string): JsonObject {
    switch (type.type) {
      case "any":
        return {};
      case "boolean":
        return { type: ["boolean", "string", "null"], pattern: `${TEMPLATE}|${BOOLEAN_TEXT}` };
      case "integer":
      case "number":
        return { type: [type.type, "string", "null"], pattern: `${TEMPLATE}|${NUMBER_TEXT}` };
      case "list":
        return { type: ["array", "string", "null"], pattern: TEMPLATE, items: this.of(type.items, key) };
      case "map":
        return { ...ANY_MAP, properties: { $when: DIRECTIVES.$when }, additionalProperties: this.of(type.values, key) };
      case "list-or-map":
        return { anyOf: [this.of(type.list, key), this.of(type.map, key)] };
      case "object":
        return this.#define(key, {
          ...ANY_MAP,
          properties: {
            ...Object.fromEntries([...type.fields].map(([name, field]) => [name, this.of(field, name)])),
            ...DIRECTIVES,
          },
          patternProperties: { [TEMPLATE]: {} },
          additionalProperties: type.open,
        });
      default:
        return TEXT;
    }
  }

  #define(key: string, schema: JsonObject): JsonObject {
    const content = JSON.stringify(schema);
    const name = this.#names.get(content) ?? `${key}.${this.#names.size}`;
    this.#names.set(content, name);
    this.#definitions[name] = schema;
    return reference(name);
  }
}
