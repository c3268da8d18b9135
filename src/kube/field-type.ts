/** What a schema says about one value: enough to convert it, check it and merge it. */
export type FieldType =
  | { readonly type: "any" | "string" | "integer" | "number" | "boolean" | "int-or-string" | "quantity" }
  /** `keys` is set where server-side apply merges items by those fields. */
  | { readonly type: "list"; readonly items: FieldType; readonly keys?: readonly string[] }
  | { readonly type: "map"; readonly values: FieldType }
  /** An `open` object also keeps fields that it doesn't list. */
  | { readonly type: "object"; readonly fields: ReadonlyMap<string, FieldType>; readonly open: boolean }
  /** Written as a list or as a map, such as a shorthand's `env`. */
  | { readonly type: "list-or-map"; readonly list: FieldType; readonly map: FieldType };

export const ANY: FieldType = { type: "any" };
export const STRING: FieldType = { type: "string" };
export const INTEGER: FieldType = { type: "integer" };
export const BOOLEAN: FieldType = { type: "boolean" };
export const INT_OR_STRING: FieldType = { type: "int-or-string" };
export const QUANTITY: FieldType = { type: "quantity" };

export function listOf(items: FieldType): FieldType {
  return { type: "list", items };
}

export function mapOf(values: FieldType): FieldType {
  return { type: "map", values };
}

export function objectOf(fields: Record<string, FieldType>): FieldType {
  return { type: "object", fields: new Map(Object.entries(fields)), open: false };
}

/** The type under `key`, or undefined if the schema has no room for it. */
export function typeOfKey(type: FieldType, key: string): FieldType | undefined {
  switch (type.type) {
    case "any":
      return ANY;
    case "map":
      return type.values;
    case "object":
      return type.fields.get(key) ?? (type.open ? ANY : undefined);
    case "list":
      return /^\d+$/.test(key) ? type.items : undefined;
    case "list-or-map":
      return typeOfKey(type.map, key);
    default:
      return undefined;
  }
}

export function typeAt(type: FieldType, path: readonly string[]): FieldType | undefined {
  return path.reduce<FieldType | undefined>((parent, key) => parent && typeOfKey(parent, key), type);
}
