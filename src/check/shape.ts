// What is known, before any CR exists, of the value that an expression gives.
import { asList, getKey, type Json } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import { ANY, type FieldType, STRING, typeOfKey } from "../kube/field-type.ts";

export interface Shape {
  readonly type: FieldType;
  /** How a template would spell it, such as `.spec.ports[]`. */
  readonly name: string;
  /** Its OpenAPI schema, where it is a part of the CR. Only that tells what is optional. */
  readonly schema?: Json;
  /** The names of the optional fields on the way to it, its own included. */
  readonly optional: readonly string[];
  /** Keys that no schema describes, such as `vars`. They hide those of `type`. */
  readonly members?: ReadonlyMap<string, Shape>;
}

export interface Mistake {
  readonly message: string;
  readonly hint?: string;
}

export function shapeOf(type: FieldType, name = "The value"): Shape {
  return { type, name, optional: [] };
}

export const UNKNOWN = shapeOf(ANY);

export function withMembers(shape: Shape, members: Record<string, Shape | undefined>): Shape {
  const added = Object.entries(members).flatMap(([key, member]) => member ? [[key, member] as const] : []);
  return { ...shape, members: new Map([...shape.members ?? [], ...added]) };
}

export function isCollection({ type }: FieldType): boolean {
  return type === "list" || type === "map" || type === "object" || type === "list-or-map";
}

export function describeType({ type }: FieldType): string {
  if (type === "object" || type === "map") return "a map";
  if (type === "list-or-map") return "a list or a map";
  if (type === "int-or-string") return "an integer or a string";
  return `${type === "integer" ? "an" : "a"} ${type}`;
}

export function fieldOf(parent: Shape, key: string): Shape | Mistake {
  const member = parent.members?.get(key);
  if (member) return member;
  const type = typeOfKey(parent.type, key);
  if (!type) return noSuchField(parent, key);
  const name = `${parent.name}.${key}`;
  if (parent.type.type === "list") return { ...elementOf(parent), optional: parent.optional };
  const schema = getKey(getKey(parent.schema, "properties"), key) ?? getKey(parent.schema, "additionalProperties");
  const isSure = asList(getKey(parent.schema, "required")).includes(key) || getKey(schema, "default") !== undefined;
  // A CR with no spec at all is too rare to warn about.
  const isOptional = schema !== undefined && !isSure && name !== ".spec" && name !== ".metadata";
  return { type, name, schema, optional: isOptional ? [...parent.optional, name] : parent.optional };
}

function noSuchField({ type, name, members }: Shape, key: string): Mistake {
  if (type.type === "object") {
    const spec = name === "" ? type.fields.get("spec") : undefined;
    if (spec && (key === "Values" || (spec.type === "object" && spec.fields.has(key)))) {
      return {
        message: `The CR has no field "${key}"`,
        hint: `Did you mean ".spec${key === "Values" ? "" : `.${key}`}"?`,
      };
    }
    return {
      message: `${name || "The CR"} has no field "${key}"`,
      hint: suggestion(key, [...type.fields.keys(), ...members?.keys() ?? []]),
    };
  }
  const hint = type.type === "list" ? 'Use "range", "first" or "index" to reach its items' : undefined;
  return { message: `${name} is ${describeType(type)}, so it has no field "${key}"`, hint };
}

/** An item of a list, or a value of a map. */
export function elementOf({ type, name, schema }: Shape): Shape {
  if (type.type === "list") {
    return { type: type.items, name: `${name}[]`, schema: getKey(schema, "items"), optional: [] };
  }
  if (type.type !== "map") return UNKNOWN;
  return { type: type.values, name: `${name}[]`, schema: getKey(schema, "additionalProperties"), optional: [] };
}

/** What `range` and `forEach` count by. */
export function indexOf({ type }: Shape): Shape {
  return type.type === "map" || type.type === "object" ? shapeOf(STRING) : UNKNOWN;
}

/** Whether a value of one type can never be converted to the other. */
export function clashes(found: FieldType, wanted: FieldType): boolean {
  if (found.type === "any" || wanted.type === "any") return false;
  if (isCollection(found) !== isCollection(wanted)) return true;
  if (found.type === "list" && wanted.type === "list") return clashes(found.items, wanted.items);
  if (isCollection(found)) return wanted.type !== "list-or-map" && (found.type === "list") !== (wanted.type === "list");
  return found.type !== "string" && wanted.type !== "string" &&
    (found.type === "boolean") !== (wanted.type === "boolean");
}
