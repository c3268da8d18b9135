// What a preview reports, and how like findings are grouped.
import { canonicalJson } from "../../common/json.ts";
import { nameOfKey } from "../../kube/objects.ts";
import type { FieldChange } from "./fields.ts";

/** In the order in which they are shown. */
export const ACTIONS = [
  "fail",
  "refuse",
  "delete",
  "operate",
  "recreate",
  "prune",
  "left-over",
  "let-go",
  "adopt",
  "create",
  "change",
  "wait",
] as const;

export type Action = typeof ACTIONS[number];

/** One thing that would happen to one object. */
export type Finding = {
  action: Action;
  /** Absent, like `name`, for a declaration that can't be named yet. */
  kind?: string;
  name?: string;
  /** The CR that it happens for. A CRD has none. */
  owner?: string;
  fields?: FieldChange[];
  reason?: string;
  message?: string;
  /** The CR's status shows that it is held up in this way already, so it is no change. */
  already?: boolean;
};

export type Group = {
  entry: string;
  ownerKind?: string;
  action: Action;
  kind?: string;
  already: boolean;
  /** How many CRs it affects. */
  owners: number;
  objects: Finding[];
};

export function groupFindings(entry: string, ownerKind: string | undefined, findings: readonly Finding[]): Group[] {
  const sorted = findings.toSorted((a, b) => `${a.owner} ${a.name}` < `${b.owner} ${b.name}` ? -1 : 1);
  // Equal values go together first, so that a CR named "web" isn't set apart by the image "web:2".
  const equal = Map.groupBy(
    sorted,
    (finding) => likenessOf({ ...finding, fields: [] }) + canonicalJson(finding.fields ?? []),
  );
  return [...Map.groupBy(equal.values(), ([first]) => likenessOf(first!)).values()].map((alike) => {
    const objects = alike.flat();
    const { action, kind, already = false } = objects[0]!;
    const owners = new Set(objects.flatMap(({ owner }) => owner ?? [])).size;
    return { entry, ownerKind, action, kind, already, owners, objects };
  }).sort((a, b) => ACTIONS.indexOf(a.action) - ACTIONS.indexOf(b.action) || b.objects.length - a.objects.length);
}

/** Findings are alike if they differ in nothing but their CR's name and namespace. */
function likenessOf({ action, kind, owner = "", fields = [], reason, message = "", already = false }: Finding): string {
  const words = Object.values(nameOfKey(owner)).filter(Boolean).sort((a, b) => b.length - a.length);
  const own = new RegExp(
    `(?<![a-z\\d])(${words.map((word) => word.replace(/\W/g, "\\$&")).join("|")})(?![a-z\\d])`,
    "g",
  );
  const general = (text: string) => words.length > 0 ? text.replace(own, "\0") : text;
  const changes = fields.map((field) => Object.values(field).map((part) => general(canonicalJson(part ?? null))));
  return JSON.stringify([action, kind, reason, already, general(message), changes]);
}
