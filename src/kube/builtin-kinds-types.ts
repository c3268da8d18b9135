import { DEFINITIONS } from "./builtin-kinds.generated.ts";
import { type FieldType, listOf, mapOf } from "./field-type.ts";

const SCALARS = ["any", "string", "integer", "number", "boolean", "int-or-string", "quantity"] as const;
const definitions = new WeakSet<FieldType>();

/**
 * Reads the generated definitions on demand. A definition is `field:type` pairs between spaces, and a type is a scalar,
 * another definition, `{}type` for a map, or `[keys]type` for a list.
 */
class TypeTable {
  readonly #open: boolean;
  readonly #types = new Map<string, FieldType>(SCALARS.map((type) => [type, { type }]));

  constructor(options: { open: boolean }) {
    this.#open = options.open;
  }

  get(name: string): FieldType {
    const known = this.#types.get(name);
    if (known) return known;
    if (!Object.hasOwn(DEFINITIONS, name)) throw new Error(`Unknown built-in definition "${name}"`);
    const read = () => this.#parseFields(DEFINITIONS[name]!);
    let fields: ReadonlyMap<string, FieldType> | undefined;
    const type: FieldType = {
      type: "object",
      open: this.#open,
      get fields() {
        return fields ??= read();
      },
    };
    this.#types.set(name, type);
    definitions.add(type);
    return type;
  }

  #parseFields(definition: string): Map<string, FieldType> {
    return new Map(
      definition.split(" ").map((pair) => {
        const colon = pair.indexOf(":");
        return [pair.slice(0, colon), this.#parseType(pair.slice(colon + 1))];
      }),
    );
  }

  #parseType(text: string): FieldType {
    if (text.startsWith("{}")) return mapOf(this.#parseType(text.slice(2)));
    if (!text.startsWith("[")) return this.get(text);
    const end = text.indexOf("]");
    const items = this.#parseType(text.slice(end + 1));
    return end > 1 ? { type: "list", items, keys: text.slice(1, end).split(",") } : listOf(items);
  }
}

const closedTypes = new TypeTable({ open: false });
const openTypes = new TypeTable({ open: true });

/** A built-in definition by its short name, such as `core.v1.Probe`. */
export function builtinType(definition: string): FieldType {
  return closedTypes.get(definition);
}

/** The same, but with room at every depth for fields that a newer Kubernetes has added. */
export function openBuiltinType(definition: string): FieldType {
  return openTypes.get(definition);
}

/** Whether an object's fields are listed by the table, and so may lack some that a newer Kubernetes has. */
export function isBuiltinType(type: FieldType): boolean {
  return definitions.has(type);
}
