// An entry's selection, in the forms that the API server can test.
import type { JsonObject } from "../../common/json.ts";
import { LABEL_INTEGER, type LabelTest, type Selection } from "../../compile/selection.ts";
import { celField, celValue } from "./cel.ts";

/** The CEL for the object to test, its namespace and its version. */
const REQUESTED = { object: "object", namespace: "request.namespace", version: "request.kind.version" };

/** The tests that every selection has, as far as a LabelSelector can state them. */
export function sharedLabelTests([first, ...others]: readonly Selection[]): JsonObject[] {
  return first!.labels.filter((test) =>
    test.operator !== "<" && test.operator !== ">" &&
    others.every(({ labels }) => labels.some((other) => JSON.stringify(other) === JSON.stringify(test)))
  );
}

/** `selects` in CEL. Outside `metadata`, a field test can be made only on a request in the entry's own version. */
export function celSelects({ namespaces, labels, fields }: Selection, version: string, of = REQUESTED): string {
  const tests = [
    ...namespaces ? [`${of.namespace} in ${celValue(namespaces)}`] : [],
    ...labels.map((test) => celPasses(test, of.object)),
    ...fields.map(({ path, value, equals }) => {
      const test = `string(${celField(of.object, path, '""')}) ${equals ? "==" : "!="} ${celValue(value)}`;
      return path[0] === "metadata" ? test : `(${of.version} != ${celValue(version)} || ${test})`;
    }),
  ];
  return `(${tests.join(" && ") || "true"})`;
}

function celPasses({ key, operator, values = [] }: LabelTest, object: string): string {
  const labels = celField(`${object}.metadata`, ["labels"], "{}");
  const [exists, label] = [`${celValue(key)} in ${labels}`, `${labels}[${celValue(key)}]`];
  if (operator === "<" || operator === ">") {
    const isInteger = `${label}.matches(${celValue(LABEL_INTEGER)})`;
    return `(${exists} && ${isInteger} && int(${label}) ${operator} ${BigInt(values[0]!)})`;
  }
  const test = operator === "In" || operator === "NotIn" ? `${exists} && ${label} in ${celValue(values)}` : exists;
  return `${operator === "NotIn" || operator === "DoesNotExist" ? "!" : ""}(${test})`;
}
