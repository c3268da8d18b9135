import { asList, asObject, getKey, type JsonObject, withPath } from "../../common/json.ts";
import { type Diagnostics, quote } from "../diagnostics.ts";
import type { Entry } from "../katalog.ts";
import { entriesAt, itemsAt, nodeAt, type Origin, type SourceNode, textAt } from "../source.ts";
import { parseFieldPath } from "../../common/field-path.ts";
import { isOpen, OPEN, schemaOfKey } from "./values.ts";

const UNOBSERVED = -1;

const OWN_FIELDS: JsonObject = {
  observedGeneration: { type: "integer", format: "int64", default: UNOBSERVED },
  conditions: {
    type: "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["type"],
    items: {
      type: "object",
      required: ["type", "status"],
      properties: {
        type: { type: "string" },
        status: { type: "string", enum: ["True", "False", "Unknown"] },
        reason: { type: "string" },
        message: { type: "string" },
        observedGeneration: { type: "integer", format: "int64" },
        lastTransitionTime: { type: "string", format: "date-time" },
      },
    },
  },
};

const RUNS: JsonObject = {
  type: "object",
  description: "The current, waiting and recent runs of operations",
  [OPEN]: true,
};

/**
 * The declared status, with room for all that the runtime writes. `siblings` are all the entries of the kind:
 * whichever of them writes a field, it is stored and read in every version.
 */
export function statusSchema(
  declared: JsonObject | undefined,
  entry: Entry,
  siblings: readonly Entry[],
  diagnostics: Diagnostics,
): JsonObject {
  const origin = nodeAt(entry.node, "schema", "status")?.origin;
  for (const name of asList(declared?.required)) {
    const hint = "A new CR has no status yet";
    diagnostics.error(origin, `The status field ${quote(String(name))} cannot be required`, hint);
  }
  if (declared?.additionalProperties) {
    diagnostics.error(origin, "The status cannot be a map, because it also holds conditions", "Put the map in a field");
  }
  for (const name of Object.keys(OWN_FIELDS).filter((name) => getKey(declared?.properties, name))) {
    diagnostics.note(origin, `The runtime writes "status.${name}", so its own schema for that field is used`);
  }

  const base = declared ?? { type: "object", ...(siblings.some(({ hooks }) => hooks) && { [OPEN]: true }) };
  const hasOperations = siblings.some(({ node }) => itemsAt(node, "operatorBox", "operations").length > 0);
  let status: JsonObject = {
    ...base,
    // Without a status, tools that follow kstatus would take a new CR for ready.
    default: { ...asObject(base.default), observedGeneration: UNOBSERVED },
    properties: { ...asObject(base.properties), ...OWN_FIELDS, ...hasOperations && { operations: RUNS } },
  };
  for (const writer of siblings) {
    for (const { text, origin } of pathsWrittenBy(writer)) {
      const keys = keysOf(text);
      const widened = withRoomFor(status, keys);
      if (widened) status = widened;
      else if (writer === entry && keys[0] !== "conditions") {
        const message = `The status schema cannot hold ${quote(text)}: a field on the way is not an object`;
        diagnostics.error(origin, message, 'Change the path, or the field in "schema.status"');
      }
    }
  }
  return status;
}

/** Where an item of `status.fields` writes, below `status`. */
export function statusPathOf(field: SourceNode): string[] {
  return keysOf(textAt(field, "path")!);
}

/** By `status.fields`, and by `status` steps. */
function pathsWrittenBy({ node }: Entry): { text: string; origin: Origin }[] {
  const steps = itemsAt(node, "operatorBox", "operations")
    .flatMap((operation) => [...itemsAt(operation, "steps"), ...itemsAt(operation, "onFailure")]);
  return [
    ...itemsAt(node, "operatorBox", "status", "fields")
      .map((field) => ({ text: textAt(field, "path")!, origin: nodeAt(field, "path")!.origin })),
    ...steps.flatMap((step) => [...entriesAt(step, "status")]).map(([text, { keyOrigin }]) => ({
      text,
      origin: keyOrigin,
    })),
  ];
}

function keysOf(path: string): string[] {
  const keys = parseFieldPath(path) ?? [];
  return keys[0] === "status" && keys.length > 1 ? keys.slice(1) : keys;
}

/** Makes the first undeclared key of a path free-form. Undefined if a declared type is in the way. */
function withRoomFor(schema: JsonObject, [key, ...rest]: readonly string[]): JsonObject | undefined {
  if (key === undefined) return schema;
  if (schema.type === "array") {
    const items = /^\d+$/.test(key) ? withRoomFor(asObject(schema.items), rest) : undefined;
    return items && { ...schema, items };
  }
  const declared = schemaOfKey(schema, key);
  if (!declared) {
    if (isOpen(schema)) return schema;
    return schema.type === "object" ? withPath(schema, ["properties", key], { [OPEN]: true }) : undefined;
  }
  const widened = withRoomFor(declared, rest);
  const place = getKey(schema.properties, key) ? ["properties", key] : ["additionalProperties"];
  return widened && withPath(schema, place, widened);
}
