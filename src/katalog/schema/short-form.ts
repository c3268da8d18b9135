import type { JsonObject } from "../../common/json.ts";
import { nearest } from "../../common/suggest.ts";
import { Diagnostics, originWithin, quote } from "../diagnostics.ts";
import { MAX_DEPTH } from "../limits.ts";
import type { ScalarNode, SourceNode } from "../source.ts";
import { scalar } from "../tree.ts";
import { parseDocuments } from "../yaml.ts";
import { INT_OR_STRING, OPEN, typedValue } from "./values.ts";

export interface Field {
  schema: JsonObject;
  required: boolean;
}

const TYPES = new Map<string, JsonObject>([
  ["string", { type: "string" }],
  ["integer", { type: "integer" }],
  ["number", { type: "number" }],
  ["boolean", { type: "boolean" }],
  ["object", { type: "object", [OPEN]: true }],
  ["int-or-string", { [INT_OR_STRING]: true }],
  ["any", { [OPEN]: true }],
]);

const MEANT = new Map([
  ...["int", "int32", "int64"].map((name) => [name, "integer"] as const),
  ...["float", "float64", "double"].map((name) => [name, "number"] as const),
  ...["array", "list"].map((name) => [name, "[]string"] as const),
  ["bool", "boolean"],
  ["str", "string"],
  ["map", "map[string]string"],
]);

const CONTAINER = /\[\]|map\[string\]/g;
const SHORT_FORM = new RegExp(`^((?:${CONTAINER.source}){0,${MAX_DEPTH}})([\\w-]+)\\s*(!?)\\s*(?:=\\s*(.*))?$`, "s");
const FORMS = `The types are ${[...TYPES.keys()].join(", ")}, []T and map[string]T, as in "string!" or "integer = 1"`;

/** Reads `type`, `type!` or `type = default`. After a fault the field is free-form, so that no other follows from it. */
export function readShortForm(node: ScalarNode, diagnostics: Diagnostics, hint?: string): Field {
  const [, containers = "", name = "", mark, written] = SHORT_FORM.exec(node.text.trim()) ?? [];
  const element = TYPES.get(name);
  if (!element) {
    const meant = MEANT.get(name) ?? nearest(name, TYPES.keys());
    const message = node.value === null ? "The field has no type" : `${quote(node.text)} is not a type`;
    diagnostics.error(node.origin, message, meant ? `Did you mean "${meant}"?` : hint ?? FORMS);
    return { schema: { [OPEN]: true }, required: false };
  }
  const schema = [...containers.matchAll(CONTAINER)].reduceRight<JsonObject>(
    (inner, [container]) =>
      container === "[]" ? { type: "array", items: inner } : { type: "object", additionalProperties: inner },
    { ...element },
  );
  if (written !== undefined) {
    const origin = originWithin(node, node.text.indexOf("=") + (written ? 1 : 0));
    const verbatim = schema.type === "string" && /^[^"']/.test(written);
    const value = verbatim ? scalar(origin, written) : parseDefault(written, node);
    if (value) schema.default = typedValue(value, schema, diagnostics, origin);
    else diagnostics.error(origin, `Cannot read the default ${quote(written)}`, 'Write it as in YAML: 1, "" or [a, b]');
  }
  return { schema, required: mark === "!" };
}

function parseDefault(text: string, { origin }: ScalarNode): SourceNode | undefined {
  const faults = new Diagnostics();
  const { documents } = parseDocuments({ ...origin.file, text }, "katalog", faults);
  return faults.failed || documents.length > 1 ? undefined : documents[0];
}
