// What is known, before any CR exists, of the value that an expression gives.
import { getKey, type Json } from "../common/json.ts";
import { ANY, type FieldType, STRING } from "../kube/field-type.ts";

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
  /** What is known of its items or values beyond their type. */
  readonly element?: Shape;
  /** Set where it is one of several. A path is right if any of them has it. */
  readonly choices?: readonly Shape[];
  /** A child, or what `cross` reads. Whoever writes its status may be newer than its schema here. */
  readonly isOtherObject?: boolean;
  /** Such an object without `enrich: [pods]`. */
  readonly lacksPods?: boolean;
  /** Set where the schema may be incomplete, so that an unknown field needn't be a mistake. */
  readonly leniency?: Leniency;
}

/** How a path that may not be wrong is reported. With no leniency, it is an error. */
export type Leniency = "warning" | "error-if-it-may-prune";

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

/** A value that is one of several. */
export function oneOf(shapes: readonly Shape[]): Shape {
  const [first = UNKNOWN, ...others] = shapes;
  return others.length === 0 ? first : { ...shapeOf(ANY, first.name), choices: shapes };
}

/** An item of a list, or a value of a map. */
export function elementOf({ type, name, schema, element, choices, leniency }: Shape): Shape {
  if (element) return element;
  if (choices) return oneOf(choices.map(elementOf));
  if (type.type !== "list" && type.type !== "map") return UNKNOWN;
  const [inner, key] = type.type === "list" ? [type.items, "items"] : [type.values, "additionalProperties"];
  return { type: inner, name: `${name}[]`, schema: getKey(schema, key), optional: [], leniency };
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
