// What is known of the results of template functions.
import { listOf, objectOf, STRING } from "../kube/field-type.ts";
import type { Call, Expression } from "../template/mod.ts";
import { elementOf, isCollection, oneOf, type Shape, shapeOf, UNKNOWN, withMembers } from "./shape.ts";

const GIVE_TEXT = new Set(
  "printf print upper lower title trim trunc replace quote squote b64enc sha256sum join toJson toYaml toString dnsName"
    .split(" "),
);
/** These give their first argument, or a part of it. */
const NARROW = new Set("rest initial reverse compact uniq without slice pick omit unset deepCopy".split(" "));

export function literalKey(expression: Expression | undefined): string | undefined {
  return expression?.kind === "literal" && typeof expression.value === "string" ? expression.value : undefined;
}

/** `args` are the shapes of the call's arguments. */
export function resultOf(call: Call, args: readonly Shape[]): Shape {
  const { name } = call;
  const [first = UNKNOWN] = args;
  const last = args.at(-1) ?? UNKNOWN;
  if (GIVE_TEXT.has(name)) return shapeOf(STRING, `The result of "${name}"`);
  if (NARROW.has(name)) return isCollection(first.type) ? { ...first, optional: [] } : UNKNOWN;
  switch (name) {
    case "first":
    case "last":
      return elementOf(last);
    case "required":
      return { ...last, optional: [] };
    case "default":
    case "coalesce":
    case "or":
    case "merge":
    case "mergeOverwrite":
      return eitherOf(call.args, args);
    case "ternary":
      return eitherOf(call.args.slice(0, 2), args);
    case "values":
      return listWith(elementOf(first));
    case "concat":
      return listWith(oneOf(args.map(elementOf)));
    case "dict": {
      const pairs = call.args.map((arg, at) => [at % 2 === 0 ? literalKey(arg) : undefined, args[at + 1]] as const);
      return withMembers(shapeOf(UNKNOWN.type, "The dict"), Object.fromEntries(pairs.filter(([key]) => key)));
    }
    default:
      return UNKNOWN;
  }
}

export function listWith(element: Shape, name?: string): Shape {
  return { ...shapeOf(listOf(UNKNOWN.type), name), element };
}

/** For a function that returns one of its arguments, or merges them. A `dict` has only the fields that it lists. */
function eitherOf(expressions: readonly Expression[], args: readonly Shape[]): Shape {
  const choices = expressions.flatMap((expression, at): Shape[] => {
    if (expression.kind === "literal") return [];
    if (expression.kind !== "call") return [args[at]!];
    if (expression.args.length === 0) return [];
    return [expression.name === "dict" ? { ...args[at]!, type: objectOf({}) } : args[at]!];
  });
  // Messages describe the first choice, so put one with a schema first.
  choices.sort((a, b) => Number(!a.schema) - Number(!b.schema));
  // Scalars convert into each other, and a fallback may be of another type.
  return choices.some(({ type }) => isCollection(type)) ? { ...oneOf(choices), optional: [] } : UNKNOWN;
}
