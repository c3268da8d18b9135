import { asObject, type JsonObject } from "../../common/json.ts";
import { suggestion } from "../../common/suggest.ts";
import { type Diagnostics, quote } from "../diagnostics.ts";
import { COLUMN_TYPES } from "../shape/schema.ts";
import { itemsAt, nodeAt, type SourceNode, textAt, toJson } from "../source.ts";
import { parseFieldPath } from "../../common/field-path.ts";
import { isOpen, schemaOfKey } from "./values.ts";

const OWN_COLUMNS = [
  { name: "Ready", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
];

const METADATA: JsonObject = {
  type: "object",
  additionalProperties: true,
  properties: { creationTimestamp: { type: "string", format: "date-time" }, generation: { type: "integer" } },
};

/** The declared columns, then Ready and Age unless they are among them. `root` is the schema of the whole CR. */
export function printerColumns(node: SourceNode | undefined, root: JsonObject, diagnostics: Diagnostics): JsonObject[] {
  const written = node?.kind === "map"
    ? [...node.entries].map(([name, { value }]) => ({ column: { name } as JsonObject, path: value }))
    : itemsAt(node).map((item) => ({ column: asObject(toJson(item)), path: nodeAt(item, "jsonPath")! }));
  const whole = { ...root, properties: { ...asObject(root.properties), metadata: METADATA } };
  const columns = written.map(({ column, path }): JsonObject => {
    const field = fieldAt(whole, path, diagnostics);
    const type = field?.format === "date-time" ? "date" : COLUMN_TYPES.find((type) => type === field?.type);
    return { ...column, type: column.type ?? type ?? "string", jsonPath: textAt(path)!.replace(/^\.?/, ".") };
  });
  const taken = columns.map(({ name }) => String(name).toLowerCase());
  return [...columns, ...OWN_COLUMNS.filter(({ name }) => !taken.includes(name.toLowerCase()))];
}

function fieldAt(root: JsonObject, path: SourceNode, diagnostics: Diagnostics): JsonObject | undefined {
  const text = textAt(path)!;
  if (text.startsWith("{")) {
    diagnostics.error(path.origin, `A column takes a path, got ${quote(text)}`, "Write it like .spec.image");
  }
  const keys = parseFieldPath(text);
  let schema = root;
  for (const key of keys ?? []) {
    const next = schema.type === "array" && /^\d+$/.test(key) ? asObject(schema.items) : schemaOfKey(schema, key);
    if (!next) {
      if (isOpen(schema)) return undefined;
      const message = `The column would always be empty: the schema has no field ${quote(key)} there`;
      diagnostics.error(path.origin, message, suggestion(key, Object.keys(asObject(schema.properties))));
      return undefined;
    }
    schema = next;
  }
  return keys && schema;
}
