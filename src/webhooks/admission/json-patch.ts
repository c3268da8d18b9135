import { entriesOf, getKey, isObject, type Json, jsonEqual, type JsonObject } from "../../common/json.ts";

/** The RFC 6902 operations that turn `before` into `after`. Unlike the libraries for this, it knows bigints. */
export function jsonPatch(before: Json, after: Json, path = ""): JsonObject[] {
  if (jsonEqual(before, after)) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return after.flatMap((item, index) => jsonPatch(before[index]!, item, `${path}/${index}`));
  }
  if (!isObject(before) || !isObject(after)) return [{ op: "replace", path, value: after }];
  const pathOf = (key: string) => `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
  return [
    ...entriesOf(before).filter(([key]) => getKey(after, key) === undefined)
      .map(([key]) => ({ op: "remove", path: pathOf(key) })),
    ...entriesOf(after).flatMap(([key, value]) => {
      const was = getKey(before, key);
      return was === undefined ? [{ op: "add", path: pathOf(key), value }] : jsonPatch(was, value, pathOf(key));
    }),
  ];
}
