// Follows one key of a path, and decides whether a missing field is an error or a warning.
import { asList, getKey } from "../common/json.ts";
import { nearest, suggestion } from "../common/suggest.ts";
import { isBuiltinType } from "../kube/builtin-kinds-types.ts";
import { typeOfKey } from "../kube/field-type.ts";
import { describeType, elementOf, type Leniency, oneOf, type Shape } from "./shape.ts";

export interface Mistake {
  readonly message: string;
  readonly hint?: string;
  readonly leniency?: Leniency;
}

export function isMistake(found: Shape | Mistake): found is Mistake {
  return "message" in found;
}

/** `isExact` says that the key is meant as written, however much it looks like another. */
export function fieldOf(parent: Shape, key: string, isExact = false): Shape | Mistake {
  const member = parent.members?.get(key);
  if (member) return member;
  if (parent.choices) {
    const found = parent.choices.map((choice) => fieldOf(choice, key, isExact));
    const shapes = found.filter((shape): shape is Shape => !isMistake(shape));
    return shapes.length > 0 ? oneOf(shapes) : found.find(({ leniency }) => leniency) ?? found[0]!;
  }
  const type = typeOfKey(parent.type, key);
  const leniency = parent.isOtherObject && key === "status" ? "warning" : parent.leniency;
  if (!type) return { ...noSuchField(parent, key), leniency: leniency ?? leniencyForBuiltIn(parent, key) };
  const meant = isExact ? undefined : likelyMeant(parent, key);
  if (meant) {
    return {
      message: `${parent.name || "The CR"} declares no field "${key}", and it looks like a misspelling`,
      hint: `Did you mean "${meant}"? If not, declare the field, or read it with "index"`,
      leniency: leniency ?? "error-if-it-may-prune",
    };
  }
  if (parent.type.type === "list" || parent.type.type === "map") {
    const element = elementOf(parent);
    if (parent.type.type === "list") return { ...element, optional: parent.optional };
    if (element.isOtherObject) return { ...element, name: `${parent.name}.${key}` };
  }
  const name = `${parent.name}.${key}`;
  const schema = getKey(getKey(parent.schema, "properties"), key) ?? getKey(parent.schema, "additionalProperties");
  const isSure = asList(getKey(parent.schema, "required")).includes(key) || getKey(schema, "default") !== undefined;
  // A CR with no spec at all is too rare to warn about.
  const isOptional = schema !== undefined && !isSure && name !== ".spec" && name !== ".metadata";
  return { type, name, schema, leniency, optional: isOptional ? [...parent.optional, name] : parent.optional };
}

/** A newer cluster may have the field, unless it is in a CR's metadata or the path merely lacks `.spec`. */
function leniencyForBuiltIn(parent: Shape, key: string): Leniency | undefined {
  const isSure = parent.name === ".metadata" || belongsInSpec(parent, key);
  return isBuiltinType(parent.type) && !isSure ? "warning" : undefined;
}

/** Where any key is allowed, the declared one that an undeclared key is close to. */
function likelyMeant({ type, members }: Shape, key: string): string | undefined {
  if (type.type === "map") return undefined;
  const declared = type.type === "object" ? type.fields : undefined;
  return declared?.has(key) ? undefined : nearest(key, [...declared?.keys() ?? [], ...members?.keys() ?? []]);
}

function belongsInSpec({ type, name }: Shape, key: string): boolean {
  const spec = name === "" && type.type === "object" ? type.fields.get("spec") : undefined;
  return !!spec && (key === "Values" || (spec.type === "object" && spec.fields.has(key)));
}

function noSuchField(parent: Shape, key: string): Mistake {
  const { type, name, members } = parent;
  if (belongsInSpec(parent, key)) {
    const meant = key === "Values" ? ".spec" : `.spec.${key}`;
    return { message: `The CR has no field "${key}"`, hint: `Did you mean "${meant}"?` };
  }
  if (type.type === "object") {
    const hint = suggestion(key, [...type.fields.keys(), ...members?.keys() ?? []]);
    return { message: `${name || "The CR"} has no field "${key}"`, hint };
  }
  const hint = type.type === "list" ? 'Use "range", "first" or "index" to reach its items' : undefined;
  return { message: `${name} is ${describeType(type)}, so it has no field "${key}"`, hint };
}
