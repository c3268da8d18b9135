// Which objects an entry's watch would show.
import { getKey, getPath, type Json } from "../common/json.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { ApiResource, KubeObject } from "../kube/objects.ts";

export type LabelTest = {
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

export const LABEL_INTEGER = "^[0-9]{1,18}$";

/** The Katalog's loader has checked the selectors' syntax. */
export function selectionOf(entry: Entry, resource: ApiResource, ours: readonly string[] | undefined): Selection {
  const namespaces = entry.namespace ? [entry.namespace] : ours;
  return {
    namespaces: resource.namespaced && namespaces?.length ? namespaces : undefined,
    labels: labelTests(entry.labelSelector),
    fields: (entry.fieldSelector?.match(/(?:\\.|[^,])+/gs) ?? []).map(fieldTest),
  };
}

export function matchesLabels(selector: string): (labels: Json | undefined) => boolean {
  const tests = labelTests(selector);
  return (labels) => tests.every((test) => passes(test, labels));
}

function labelTests(selector = ""): LabelTest[] {
  return (selector.trim().match(/(?:\([^)]*\)|[^,])+/g) ?? []).map((text) => labelTest(text.trim()));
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
    labels.every((test) => passes(test, object.metadata.labels)) &&
    fields.every(({ path, value, equals }) => (String(getPath(object, path) ?? "") === value) === equals);
}

function passes({ key, operator, values = [] }: LabelTest, labels: Json | undefined): boolean {
  const label = getKey(labels, key) as string | undefined;
  if (label === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  if (operator === "In" || operator === "NotIn") return values.includes(label) === (operator === "In");
  if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists";
  if (!new RegExp(LABEL_INTEGER).test(label)) return false;
  return operator === "<" ? BigInt(label) < BigInt(values[0]!) : BigInt(label) > BigInt(values[0]!);
}
