import type { Json } from "../common/json.ts";
import { nearest } from "../common/suggest.ts";
import type { KubeObject } from "../kube/objects.ts";
import { type Diagnostics, quote } from "./diagnostics.ts";
import { readSource } from "./files.ts";
import { entriesAt, type MapNode, nodeAt, type SourceFile, type SourceNode, textAt, toJson } from "./source.ts";
import { describeNode, isNull, scalar, withKey } from "./tree.ts";
import { parseDocuments } from "./yaml.ts";

export interface SourceObject {
  object: KubeObject;
  node: MapNode;
}

/** The Kubernetes objects in a file, read as kubectl reads them. One that lacks its identity is reported and left out. */
export async function readObjects(file: string, diagnostics: Diagnostics): Promise<SourceObject[]> {
  const source = await readSource(file, diagnostics);
  const objects = source && parseObjects(source, diagnostics);
  if (source && objects?.length === 0) {
    diagnostics.warning(undefined, `There are no objects in ${JSON.stringify(source.name)}`);
  }
  return objects ?? [];
}

/** Undefined if the file has faults and no usable object. */
export function parseObjects(file: SourceFile, diagnostics: Diagnostics): SourceObject[] | undefined {
  const { documents, complete } = parseDocuments(file, "kubectl", diagnostics);
  const nodes = documents.flatMap(unwrapLists);
  const objects = nodes.flatMap((node) => toObject(node, diagnostics) ?? []);
  return objects.length === 0 && (!complete || nodes.length > 0) ? undefined : objects;
}

/** The one document in a file, of any shape. An empty or unreadable file gives null. */
export async function readData(file: string, diagnostics: Diagnostics): Promise<Json> {
  const source = await readSource(file, diagnostics);
  const [first, second] = source ? parseDocuments(source, "kubectl", diagnostics).documents : [];
  if (second) diagnostics.error(second.origin, "Expected one document, but a second starts here");
  return first ? toJson(first) : null;
}

function unwrapLists(node: SourceNode): SourceNode[] {
  if (node.kind === "list") return node.items.flatMap(unwrapLists);
  const kind = textAt(node, "kind");
  const items = entriesAt(node).get("items")?.value;
  // A kind of the user's own may end in "List" too, but then it has a name.
  if (!kind?.endsWith("List") || !items || kind !== "List" && nodeAt(node, "metadata", "name")) return [node];
  if (items.kind !== "list") return isNull(items) ? [] : [items];
  return items.items.flatMap((item) => {
    // The API server leaves the type off the items of a built-in kind's list.
    const apiVersion = nodeAt(node, "apiVersion");
    if (item.kind !== "map" || kind === "List" || nodeAt(item, "kind") || !apiVersion) return unwrapLists(item);
    return withKey(withKey(item, "apiVersion", apiVersion), "kind", scalar(item.origin, kind.slice(0, -4)));
  });
}

function toObject(node: SourceNode, diagnostics: Diagnostics): SourceObject | undefined {
  if (node.kind !== "map") {
    diagnostics.error(node.origin, `Expected a Kubernetes object, got ${describeNode(node)}`);
    return undefined;
  }
  let valid = true;
  function checkText(field: string, value: SourceNode | undefined): void {
    if (!value || value.kind === "scalar" && (typeof value.value === "string" || value.value === null)) return;
    const got = value.kind === "scalar" ? `the ${typeof value.value === "boolean" ? "boolean" : "number"} ` : "";
    const message = `Field ${quote(field)} must be text, got ${got}${describeNode(value)}`;
    diagnostics.error(value.origin, message, got && "Put quotes around it");
    valid = false;
  }

  for (const path of [["apiVersion"], ["kind"], ["metadata", "name"]]) {
    const value = nodeAt(node, ...path);
    checkText(path.join("."), value);
    if (value && textAt(value) !== "") continue;
    const parent = nodeAt(node, ...path.slice(0, -1)) ?? node;
    const typo = entriesAt(parent).keys().find((key) => !path.includes(key) && nearest(key, path));
    const hint = typo && `Is ${quote(typo)} a misspelling?`;
    diagnostics.error(parent.origin, `The object has no "${path.join(".")}"`, hint);
    valid = false;
  }
  checkText("metadata.namespace", nodeAt(node, "metadata", "namespace"));
  for (const field of ["labels", "annotations"]) {
    const map = nodeAt(node, "metadata", field);
    if (map?.kind === "map") {
      for (const [key, { value }] of map.entries) checkText(`metadata.${field}.${key}`, value);
    } else if (map) {
      diagnostics.error(map.origin, `Field "metadata.${field}" must be a map, got ${describeNode(map)}`);
      valid = false;
    }
  }
  return valid ? { object: toJson(node) as KubeObject, node } : undefined;
}
