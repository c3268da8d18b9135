import type { JsonObject } from "../../common/json.ts";
import { AwaitsHook } from "../../expression/errors.ts";
import { builtinType } from "../../kube/builtin-kinds-types.ts";
import { type FieldType, typeAt } from "../../kube/field-type.ts";
import type { KubeObject } from "../../kube/objects.ts";

/** A short way to declare one kind. `name`, `namespace`, `labels`, `annotations` and `patch` come with every one. */
export interface Shorthand {
  readonly apiVersion: string;
  readonly kind: string;
  /** Added to the CR's name to make the default name. */
  readonly suffix: string;
  /** Its pods keep running, so Services select them by default. */
  readonly isWorkload?: boolean;
  /** The field that names an object to copy. With it come `fromNamespace` and `toNamespaces`. */
  readonly copyField?: string;
  readonly required?: readonly string[];
  /** A function, so that only the shorthands in use pay for their types. */
  fields?(): Record<string, FieldType>;
  /** The manifest without `apiVersion`, `kind` and `metadata`. The fields are rendered and have their types. */
  expand?(fields: JsonObject, context: Expansion): JsonObject;
}

export interface Expansion {
  readonly name: string;
  readonly namespace?: string;
  readonly ownerHash: string;
  /** The CR's other children in this namespace that aren't skipped. */
  readonly siblings: readonly Sibling[];
  /** Set while a hook has not run: the children that it names, or may switch off, without the parts that it decides. */
  readonly possibleSiblings?: readonly Partial<Sibling>[];
  /** The object to copy. */
  readonly source?: KubeObject;
  /** Stalls the CR with an error that points at one of the shorthand's fields. */
  fail(field: string, problem: string): never;
}

export interface Sibling {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly namespace?: string;
  readonly isWorkload: boolean;
}

/** The types of some fields of a Kubernetes definition, such as `core.v1.Container`. */
export function fieldsOf(definition: string, ...names: string[]): Record<string, FieldType> {
  return Object.fromEntries(names.map((name) => {
    const type = typeAt(builtinType(definition), [name]);
    if (!type) throw new Error(`${definition} has no field "${name}"`);
    return [name, type];
  }));
}

export function pick(fields: JsonObject, ...names: string[]): JsonObject {
  return Object.fromEntries(names.map((name) => [name, fields[name]]));
}

/** For a shorthand whose fields go into `spec` as they are. */
export function specOf(definition: string, ...names: string[]): Pick<Shorthand, "fields" | "expand"> {
  return { fields: () => fieldsOf(definition, ...names), expand: (fields) => ({ spec: pick(fields, ...names) }) };
}

/** The one sibling that `field` can default to. Guessing among several could point traffic or rights the wrong way. */
export function onlySibling(
  context: Expansion,
  field: string,
  what: string,
  matches = (sibling: Partial<Sibling>) => sibling.kind === what,
): Sibling {
  const [only, ...others] = context.siblings.filter(matches);
  const { possibleSiblings } = context;
  // With none declared, the hook may still return one.
  if (possibleSiblings && others.length === 0 && (!only || possibleSiblings.some(matches))) throw new AwaitsHook();
  if (only && others.length === 0) return only;
  return context.fail(field, `It is needed, because ${only ? "more than one" : "no"} ${what} is declared beside it`);
}
