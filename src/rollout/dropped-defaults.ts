// A field may leave the schema while objects hold its default. The revisions that read it must still see that value.
import { asObject, entriesOf, getKey, type Json, type JsonObject } from "../common/json.ts";
import { schemaOfKey } from "../conversion/schema.ts";

/** As much of the schema `before` as `withDefaults` needs to fill in the fields that `now` has no room for. */
export function droppedFrom(before: Json | undefined, now: Json | undefined): JsonObject | undefined {
  const properties = entriesOf(asObject(getKey(before, "properties"))).flatMap(([key, field]) => {
    const kept = schemaOfKey(now, key);
    const dropped = kept ? droppedFrom(field, kept) : field;
    return dropped ? [[key, dropped] as const] : [];
  });
  const [items, additionalProperties] = ["items", "additionalProperties"]
    .map((key) => getKey(before, key) ? droppedFrom(getKey(before, key), getKey(now, key)) : undefined);
  return properties.length > 0 || items || additionalProperties
    ? { properties: Object.fromEntries(properties), items, additionalProperties }
    : undefined;
}
