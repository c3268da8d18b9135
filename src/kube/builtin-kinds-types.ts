import { DEFINITIONS } from "./builtin-kinds.generated.ts";
import { type FieldType, listOf, mapOf } from "./field-type.ts";

const SCALARS = ["any", "string", "integer", "number", "boolean", "int-or-string", "quantity"] as const;
const definitions = new WeakSet<FieldType>();

/**
 * Reads the generated definitions on demand. A definition is `field:type` pairs between spaces, and a type is a scalar,
 * another definition, `{}type` for a map, or `[keys]type` for a list.
 */
function typeTable({ open }: { open: boolean }): (name: string) => FieldType {
  const types = new Map<string, FieldType>(SCALARS.map((type) => [type, { type }]));

  function get(name: string): FieldType {
    const known = types.get(name);
    if (known) return known;
    if (!Object.hasOwn(DEFINITIONS, name)) throw new Error(`Unknown built-in definition "${name}"`);
    let fields: ReadonlyMap<string, FieldType> | undefined;
    const type: FieldType = {
      type: "object",
      open,
      get fields() {
        return fields ??= new Map(DEFINITIONS[name]!.split(" ").map(parseField));
      },
    };
    types.set(name, type);
    definitions.add(type);
    return type;
  }

  function parseField(pair: string): [string, FieldType] {
    const colon = pair.indexOf(":");
    return [pair.slice(0, colon), parseType(pair.slice(colon + 1))];
  }

  function parseType(text: string): FieldType {
    if (text.startsWith("{}")) return mapOf(parseType(text.slice(2)));
    if (!text.startsWith("[")) return get(text);
    const end = text.indexOf("]");
    const items = parseType(text.slice(end + 1));
    return end > 1 ? { type: "list", items, keys: text.slice(1, end).split(",") } : listOf(items);
  }

  return get;
}

/** A built-in definition by its short name, such as `core.v1.Probe`. */
export const builtinType = typeTable({ open: false });

/** The same, but with room at every depth for fields that a newer Kubernetes has added. */
export const openBuiltinType = typeTable({ open: true });

/** Whether an object's fields are listed by the table, and so may lack some that a newer Kubernetes has. */
export function isBuiltinType(type: FieldType): boolean {
  return definitions.has(type);
}
