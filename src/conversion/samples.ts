// Makes up objects from a version's schema, to try its conversions on.
import { asList, asObject, entriesOf, isObject, type Json, type JsonObject } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { withDefaults } from "../schema/defaults.ts";
import { accepts } from "./schema.ts";
import { IDENTITY_KEYS, type Version } from "./step.ts";

const VARIANTS = 4;
const TEXTS = ["sample", "7", "1.2.3", "10Mi", "https://example.com", "a", "A1"];
const FORMATS: Readonly<Record<string, string>> = {
  "date-time": "2020-01-02T03:04:05Z",
  date: "2020-01-02",
  byte: "YQ==",
};

/** The smallest valid object, and full ones that cover each enum value and boolean. The result is deterministic. */
export function samplesOf({ apiVersion, schema }: Version, kind: string): KubeObject[] {
  if (!isObject(schema)) return [];
  const properties = entriesOf(asObject(schema.properties)).filter(([key]) => !IDENTITY_KEYS.includes(key));
  const root = { type: "object", properties: Object.fromEntries(properties), required: ["spec"] };
  const metadata = { name: "sample", namespace: "default" };
  return [undefined, ...Array(VARIANTS).keys()].flatMap((variant) => {
    const content = withDefaults(makeUp(root, variant) ?? null, schema);
    return isObject(content) ? [{ apiVersion, kind, metadata, ...content }] : [];
  });
}

/** Without `variant`, only required fields are made. Undefined if no valid value can be made. */
function makeUp(schema: Json | undefined, variant: number | undefined): Json | undefined {
  if (!isObject(schema)) return undefined;
  const options = candidates(schema, variant).filter((value) => accepts(schema, value));
  return options[(variant ?? 0) % options.length];
}

function candidates(schema: JsonObject, variant: number | undefined): Json[] {
  if (schema.enum) return asList(schema.enum);
  if (schema.example !== undefined) return [schema.example];
  switch (schema.type) {
    case "boolean":
      return [true, false];
    case "integer":
    case "number":
      return [2, 7, schema.minimum ?? [], schema.maximum ?? []].flat();
    case "array": {
      const item = makeUp(schema.items, variant);
      return [item === undefined ? [] : [item]];
    }
    case "object":
      return [makeUpObject(schema, variant)];
    default:
      return texts(schema);
  }
}

function texts(schema: JsonObject): Json[] {
  const format = FORMATS[`${schema.format}`];
  if (format) return [format];
  const usual = TEXTS.find((text) => accepts(schema, text));
  return [usual ?? [], schema.default ?? []].flat();
}

function makeUpObject(schema: JsonObject, variant: number | undefined): JsonObject {
  const fields = isObject(schema.properties)
    ? entriesOf(schema.properties)
    : [["key", schema.additionalProperties ?? null] as const];
  const wanted = fields.filter(([key]) => variant !== undefined || asList(schema.required).includes(key));
  return Object.fromEntries(
    wanted.map(([key, field]) => [key, makeUp(field, variant)]).filter(([, value]) => value !== undefined),
  );
}
