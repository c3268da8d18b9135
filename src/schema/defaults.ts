import { asObject, getKey, isObject, type Json, setKey } from "../common/json.ts";

/** `value` with its OpenAPI schema's defaults, as the API server would fill them in. */
export function withDefaults(value: Json, schema: Json | undefined): Json {
  if (Array.isArray(value)) return value.map((item) => withDefaults(item, getKey(schema, "items")));
  if (!isObject(value) || !isObject(schema)) return value;
  const result = { ...value };
  for (const key in asObject(schema.properties)) {
    const fallback = getKey(getKey(schema.properties, key), "default");
    if (fallback !== undefined && (getKey(result, key) ?? null) === null) setKey(result, key, fallback);
  }
  for (const key in result) {
    const item = result[key];
    if (typeof item !== "object") continue;
    setKey(result, key, withDefaults(item, getKey(schema.properties, key) ?? schema.additionalProperties));
  }
  return result;
}
