// Makes up the smallest CR that a schema accepts, as a start for people to edit.
import { asList, asObject, entriesOf, getKey, isObject, type Json, type JsonObject } from "../../../common/json.ts";
import { accepts, schemaOfKey, violations } from "../../../conversion/schema.ts";
import { textsMatching } from "./pattern.ts";

const IDENTITY_KEYS = ["apiVersion", "kind", "metadata"];
const WORD = "example";
/** Bounds what a schema's minimums can ask for. */
const LARGEST = 1000;

const FORMATS: Readonly<Record<string, string>> = {
  "date-time": "2030-01-01T00:00:00Z",
  datetime: "2030-01-01T00:00:00Z",
  date: "2030-01-01",
  duration: "1h",
  byte: "ZXhhbXBsZQ==",
  uri: "https://example.com",
  email: "user@example.com",
  hostname: "example.com",
  ipv4: "192.0.2.1",
  ipv6: "2001:db8::1",
  cidr: "192.0.2.0/24",
  mac: "00:00:5e:00:53:01",
  uuid: "00000000-0000-4000-8000-000000000000",
  uuid4: "00000000-0000-4000-8000-000000000000",
};

/** The sample's fields besides its type and metadata, and each reason why the API server might refuse it. */
export function sampleContent(root: JsonObject): { content: JsonObject; doubts: string[] } {
  const required = asList(root.required).filter((key) => !IDENTITY_KEYS.includes(`${key}`));
  const hasSpec = getKey(root.properties, "spec") !== undefined;
  const schema = { ...root, required: hasSpec ? ["spec", ...required] : required };
  const content = makeObject(schema, 0);
  const broken = [...violations(content, schema)].map((problem) => `The sample does not fit the schema: ${problem}`);
  const unchecked = hasRules(content, schema) ? ["The sample was not checked against the schema's CEL rules"] : [];
  return { content, doubts: [...broken, ...unchecked] };
}

/** `index` tells apart the items of a list, which may have to be unique. */
function make(schema: JsonObject, index: number): Json {
  const given = [schema.default, schema.example].filter((value) => value !== undefined);
  const own = candidates(schema, index);
  const options = index === 0 ? [...given, ...own] : [...own, ...given];
  return options.find((value) => accepts(schema, value)) ?? own[0] ?? null;
}

function candidates(schema: JsonObject, index: number): Json[] {
  if (schema.enum) return [...asList(schema.enum).slice(index), ...asList(schema.enum)];
  if (schema["x-kubernetes-int-or-string"]) return numbers(schema, index);
  switch (schema.type) {
    case "boolean":
      return [index % 2 === 1];
    case "integer":
    case "number":
      return numbers(schema, index);
    case "string":
      return texts(schema, index);
    case "array": {
      const length = Math.max(least(schema.minItems), schema.maxItems === 0 ? 0 : 1);
      return [Array.from({ length }, (_, position) => make(asObject(schema.items), position))];
    }
    default:
      return [makeObject(schema, index)];
  }
}

function makeObject(schema: JsonObject, index: number): JsonObject {
  const branches = [schema, ...asList(schema.allOf), asList(schema.oneOf)[0], asList(schema.anyOf)[0]];
  const keys = new Set(branches.flatMap((branch) => asList(getKey(branch, "required")).map(String)));
  const spare = Object.keys(asObject(schema.properties));
  while (keys.size < least(schema.minProperties)) keys.add(spare.shift() ?? `key${keys.size + 1}`);
  return Object.fromEntries([...keys].map((key) => [key, make(schemaOfKey(schema, key) ?? {}, index)]));
}

function numbers({ minimum, maximum, multipleOf }: JsonObject, index: number): Json[] {
  const step = typeof multipleOf === "number" && multipleOf > 0 ? multipleOf : 1;
  const bounds = [minimum, maximum].filter((bound) => typeof bound === "number");
  const near = bounds.flatMap((bound) => [index, index + 1, -index - 1].map((by) => Math.ceil(bound / step) + by));
  const middle = bounds.length === 2 ? [(bounds[0]! + bounds[1]!) / 2] : [];
  return [...[index + 1, ...near].map((multiple) => multiple * step), ...middle];
}

function texts({ format, pattern, minLength, maxLength }: JsonObject, index: number): string[] {
  const word = `${WORD.slice(0, Number(maxLength ?? LARGEST) - (index ? 1 : 0))}${index || ""}`;
  const formatted = Object.hasOwn(FORMATS, `${format}`) ? [FORMATS[`${format}`]!] : [];
  const matching = typeof pattern === "string" ? textsMatching(pattern, least(minLength)) : [];
  return [...formatted, word.padEnd(least(minLength), "x"), ...matching];
}

function least(bound: Json | undefined): number {
  return typeof bound === "number" ? Math.min(bound, LARGEST) : 0;
}

function hasRules(value: Json, schema: JsonObject): boolean {
  if (asList(schema["x-kubernetes-validations"]).length > 0) return true;
  if (Array.isArray(value)) return value.some((item) => hasRules(item, asObject(schema.items)));
  return isObject(value) && entriesOf(value).some(([key, item]) => hasRules(item, schemaOfKey(schema, key) ?? {}));
}
