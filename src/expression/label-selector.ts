import { UserError } from "../common/errors.ts";
import { asList, asObject, entriesOf, getKey, getPath, isObject, type Json } from "../common/json.ts";
import { LABEL_KEY, LABEL_VALUE } from "../katalog/shape/values.ts";

/**
 * The text that `kubectl -l` takes, for an object that has `spec.selector`, a selector, or a map of labels. Undefined
 * if there is nothing to select by, since the empty text would select everything.
 */
export function labelSelector(given: Json): string | undefined {
  if (given !== null && !isObject(given)) throw new UserError("Expected an object, a selector or a map of labels");
  const selector = isObject(getKey(given, "metadata")) ? getPath(given, ["spec", "selector"]) : given;
  const [labels, expressions] = [getKey(selector, "matchLabels"), getKey(selector, "matchExpressions")];
  const terms = [
    ...entriesOf(asObject(labels ?? (expressions ? {} : selector)))
      .map(([key, value]) => `${checked(key, LABEL_KEY)}=${checked(value, LABEL_VALUE)}`).sort(),
    ...asList(expressions).map(termOf),
  ];
  return terms.join(",") || undefined;
}

function termOf(expression: Json): string {
  const { key, operator, values } = asObject(expression);
  const name = checked(key, LABEL_KEY);
  if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists" ? name : `!${name}`;
  if (operator !== "In" && operator !== "NotIn") throw new UserError("The selector has an unknown operator");
  return `${name} ${operator.toLowerCase()} (${asList(values).map((value) => checked(value, LABEL_VALUE)).join(",")})`;
}

/** A comma in a CR's text would add a term. */
function checked(value: Json | undefined, format: RegExp): string {
  if (value !== undefined && typeof value !== "object" && format.test(`${value}`)) return `${value}`;
  throw new UserError("The selector has a key or a value that no label can have");
}
