// Which objects an entry's watch would show, for the API server to test and for us.
import { getKey, getPath, type JsonObject } from "../../../common/json.ts";
import type { Entry } from "../../../katalog/katalog.ts";
import type { ApiResource, KubeObject } from "../../../kube/objects.ts";
import { celField, celValue } from "./cel.ts";

type LabelTest = {
  key: string;
  operator: "In" | "NotIn" | "Exists" | "DoesNotExist" | "<" | ">";
  values?: string[];
};

interface FieldTest {
  readonly path: readonly string[];
  readonly value: string;
  readonly equals: boolean;
}

export interface Selection {
  /** Every namespace unless given. */
  readonly namespaces?: readonly string[];
  readonly labels: readonly LabelTest[];
  readonly fields: readonly FieldTest[];
}

const INTEGER = "^[0-9]{1,18}$";
/** The CEL for the object to test, its namespace and its version. */
const REQUESTED = { object: "object", namespace: "request.namespace", version: "request.kind.version" };

/** The Katalog's loader has checked the selectors' syntax. */
export function selectionOf(entry: Entry, resource: ApiResource, ours: readonly string[] | undefined): Selection {
  const namespaces = entry.namespace ? [entry.namespace] : ours;
  return {
    namespaces: resource.namespaced && namespaces?.length ? namespaces : undefined,
    labels: (entry.labelSelector?.trim().match(/(?:\([^)]*\)|[^,])+/g) ?? []).map((text) => labelTest(text.trim())),
    fields: (entry.fieldSelector?.match(/(?:\\.|[^,])+/gs) ?? []).map(fieldTest),
  };
}

function labelTest(text: string): LabelTest {
  if (text.startsWith("!")) return { key: text.slice(1).trim(), operator: "DoesNotExist" };
  const [, key = "", sign, rest = ""] = /^([^\s=!<>]+)\s*(==?|!=|[<>]|in|notin)?(.*)$/s.exec(text)!;
  if (!sign) return { key, operator: "Exists" };
  const values = rest.replace(/[()]/g, "").split(",").map((value) => value.trim());
  if (sign === "<" || sign === ">") return { key, operator: sign, values };
  return { key, operator: sign === "!=" || sign === "notin" ? "NotIn" : "In", values };
}

function fieldTest(text: string): FieldTest {
  const [, field = "", sign, value = ""] = /^([^!=]+)(==?|!=)(.*)$/s.exec(text)!;
  return { path: field.split("."), value: value.replace(/\\(.)/g, "$1"), equals: sign !== "!=" };
}

export function selects({ namespaces, labels, fields }: Selection, object: KubeObject): boolean {
  return (!namespaces || namespaces.includes(object.metadata.namespace ?? "")) &&
    labels.every((test) => passes(test, getKey(object.metadata.labels, test.key) as string | undefined)) &&
    fields.every(({ path, value, equals }) => (String(getPath(object, path) ?? "") === value) === equals);
}

function passes({ operator, values = [] }: LabelTest, label: string | undefined): boolean {
  if (label === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  if (operator === "In" || operator === "NotIn") return values.includes(label) === (operator === "In");
  if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists";
  if (!new RegExp(INTEGER).test(label)) return false;
  return operator === "<" ? BigInt(label) < BigInt(values[0]!) : BigInt(label) > BigInt(values[0]!);
}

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
    return `(${exists} && ${label}.matches(${celValue(INTEGER)}) && int(${label}) ${operator} ${BigInt(values[0]!)})`;
  }
  const test = operator === "In" || operator === "NotIn" ? `${exists} && ${label} in ${celValue(values)}` : exists;
  return `${operator === "NotIn" || operator === "DoesNotExist" ? "!" : ""}(${test})`;
}
