// The scale subresource, through which `kubectl scale` and autoscalers read and set the replicas of a CR.
import { parseFieldPath } from "../../common/field-path.ts";
import { asList, asObject, getKey, jsonEqual, type JsonObject, withPath } from "../../common/json.ts";
import { suggestion } from "../../common/suggest.ts";
import { type Diagnostics, quote } from "../diagnostics.ts";
import type { Entry } from "../katalog.ts";
import { itemsAt, nodeAt, type Origin, textAt } from "../source.ts";
import { statusPathOf } from "./status.ts";
import { INT_OR_STRING, OPEN, schemaOfKey } from "./values.ts";

/** By their keys in `schema.scale`. A path that names no section is in the first. */
const ROLES = {
  spec: { setting: "specReplicasPath", type: "integer", sections: ["spec"] },
  status: { setting: "statusReplicasPath", type: "integer", sections: ["status"] },
  selector: { setting: "labelSelectorPath", type: "string", sections: ["status", "spec"] },
};

export interface ScaleField {
  readonly role: keyof typeof ROLES;
  readonly type: string;
  /** From the root of the CR. */
  readonly path: readonly string[];
  readonly origin: Origin;
}

export function scaleFieldsOf({ node }: Entry): ScaleField[] {
  return Object.entries(ROLES).flatMap(([role, { type, sections }]) => {
    const written = nodeAt(node, "schema", "scale", role);
    const keys = written && parseFieldPath(textAt(written)!);
    if (!keys) return [];
    const path = keys[0] === "spec" || keys[0] === "status" ? keys : [sections[0]!, ...keys];
    return [{ role: role as ScaleField["role"], type, path, origin: written.origin }];
  });
}

/** The fields that `status.fields` of any of a kind's entries write, from the root of the CR. */
function writtenPaths(siblings: readonly Entry[]): string[][] {
  return siblings.flatMap(({ node }) => itemsAt(node, "operatorBox", "status", "fields"))
    .map((field) => ["status", ...statusPathOf(field)]);
}

/** Gives a type to the status fields that only `status.fields` declares, so that their values are converted to it. */
export function withScaleTypes(root: JsonObject, siblings: readonly Entry[]): JsonObject {
  const fields = siblings.flatMap(scaleFieldsOf);
  const written = fields.length > 0 ? writtenPaths(siblings) : [];
  return fields.filter(({ path }) => written.some((other) => jsonEqual(other, [...path])))
    .reduce((schema, { path, type }) => withType(schema, path, type), root);
}

function withType(schema: JsonObject, [key, ...rest]: readonly string[], type: string): JsonObject {
  const isFree = schema.type === undefined && !schema[INT_OR_STRING];
  if (key === undefined) return isFree ? withPath({ ...schema, type }, [OPEN], undefined) : schema;
  if (!isFree && (schema.type !== "object" || schema.additionalProperties)) return schema;
  const inner = withType(schemaOfKey(schema, key) ?? { [OPEN]: true }, rest, type);
  return withPath({ ...schema, type: "object" }, ["properties", key], inner);
}

/** The settings of the subresource, if the entry has one. `root` is the schema of the whole CR. */
export function scaleSubresource(
  entry: Entry,
  root: JsonObject,
  siblings: readonly Entry[],
  diagnostics: Diagnostics,
): JsonObject | undefined {
  const fields = scaleFieldsOf(entry);
  for (const field of fields) {
    const [message, hint] = problemOf(field, root) ?? [];
    if (message) diagnostics.error(field.origin, `Field "scale.${field.role}" ${message}`, hint);
    else checkFilled(field, root, siblings, diagnostics);
  }
  if (fields.length > 0) {
    return Object.fromEntries(fields.map(({ role, path }) => [ROLES[role].setting, `.${path.join(".")}`]));
  }
  if (entry === siblings[0] && siblings.some(({ node }) => nodeAt(node, "schema", "scale"))) {
    const message = `"kubectl scale" uses the highest version, and ${entry.apiTypes.version} has no "scale"`;
    diagnostics.warning(nodeAt(entry.node, "schema")?.origin, message, "Add it to this schema too");
  }
  return undefined;
}

function problemOf({ role, type, path }: ScaleField, root: JsonObject): [message: string, hint?: string] | undefined {
  const { sections } = ROLES[role];
  const name = quote(path.join("."));
  if (!sections.includes(path[0]!) || path.length < 2) {
    return [`must be a field under ${sections.join(" or ")}, got ${name}`];
  }
  if (path.some((key) => /^\d+$|\./.test(key))) return [`can't go through a list or a key with a dot, got ${name}`];
  let schema = root;
  for (const key of path) {
    const next = schemaOfKey(schema, key);
    const meant = suggestion(key, Object.keys(asObject(schema.properties)));
    const where = path[0] === "spec" ? '"schema.spec"' : '"schema.status" or "operatorBox.status.fields"';
    if (!next) {
      return [`names ${name}, which is not in ${where}`, meant?.startsWith("Did") ? meant : "Declare it there"];
    }
    schema = next;
  }
  const found = schema.type ?? (schema[INT_OR_STRING] ? "int-or-string" : "any");
  return found === type ? undefined : [`needs a field of type ${type}, but ${name} has the type ${found}`];
}

function checkFilled(
  { role, path, origin }: ScaleField,
  root: JsonObject,
  siblings: readonly Entry[],
  diagnostics: Diagnostics,
): void {
  const name = path.join(".");
  if (role === "spec" && !isAlwaysThere(path, root)) {
    const hint = 'Give it a default in the schema, as in "integer = 1", or make it required';
    diagnostics.warning(origin, `${name} is optional, and an autoscaler can't read a CR that leaves it out`, hint);
  }
  const mayBeWritten = siblings.some(({ hooks, node }) => hooks || nodeAt(node, "conversion")) ||
    writtenPaths(siblings).some((written) => written.every((key, at) => key === path[at]));
  if (path[0] === "status" && !mayBeWritten) {
    diagnostics.warning(origin, `Nothing writes ${name}`, 'Add it to "operatorBox.status.fields"');
  }
}

function isAlwaysThere([key, ...rest]: readonly string[], schema: JsonObject): boolean {
  if (key === undefined) return true;
  const field = schemaOfKey(schema, key)!;
  return (asList(schema.required).includes(key) || getKey(field, "default") !== undefined) &&
    isAlwaysThere(rest, field);
}
