// The merged Katalog as one document that means the same as its sources.
import { relative } from "node:path";
import { escapeForYaml, toYamlText } from "../common/yaml.ts";
import { locate } from "../katalog/diagnostics.ts";
import { referencedPath } from "../katalog/files.ts";
import type { Entry, Katalog } from "../katalog/katalog.ts";
import { ADMISSION_PATH } from "../katalog/security.ts";
import { API_VERSION } from "../katalog/shape/document.ts";
import { type MapNode, nodeAt, type Origin, type ScalarNode, type SourceNode } from "../katalog/source.ts";
import { emptyMap, list, scalar, withKey, withNodeAt } from "../katalog/tree.ts";
import { referencesOf } from "./references.ts";

/** The origin of a value that comes from no file. */
const NOWHERE: Origin = { file: { name: "", text: "", directory: "" }, offset: 0 };

function mapOf(fields: Record<string, SourceNode | string | undefined>): MapNode {
  return Object.entries(fields).reduce(
    (map, [key, value]) =>
      value === undefined ? map : withKey(map, key, typeof value === "string" ? scalar(NOWHERE, value) : value),
    emptyMap(NOWHERE),
  );
}

/** `pathOf` gives the new spelling of each file that an entry names, from its absolute path. */
export function composedDocument(
  { name, description, version, admission, entries }: Katalog,
  pathOf: (path: string) => string,
): MapNode {
  const crds = entries.map((entry) => withPaths(withSharedFinalizers(entry), pathOf));
  const metadata = mapOf({ name, description, version });
  const header = mapOf({ apiVersion: API_VERSION, kind: "Katalog", metadata });
  const secured = admission ? withNodeAt(header, ADMISSION_PATH, scalar(NOWHERE, true)) : header;
  return withKey(secured, "spec", mapOf({ crds: list(NOWHERE, crds) }));
}

export function pathFrom(folder: string): (path: string) => string {
  return (path) => relative(folder, path);
}

function withSharedFinalizers({ node, finalizers }: Entry): MapNode {
  if (!finalizers || finalizers.length === 0) return node;
  const path = ["operatorBox", "finalizers"];
  const origin = nodeAt(node, ...path)?.origin ?? NOWHERE;
  return withNodeAt(node, path, list(origin, finalizers.map((name) => scalar(origin, name))));
}

function withPaths(entry: MapNode, pathOf: (path: string) => string): SourceNode {
  const references = new Set(referencesOf(entry));
  function rewrite(node: SourceNode): SourceNode {
    if (node.kind === "scalar") return references.has(node) ? scalar(node.origin, pathOf(referencedPath(node))) : node;
    if (node.kind === "list") return { ...node, items: node.items.map(rewrite) };
    return [...node.entries].reduce((map, [key, { value }]) => withKey(map, key, rewrite(value)), node);
  }
  return rewrite(entry);
}

/** Unquoted values stay as they were typed, because `1.10` means that text where a string is wanted. */
export function printYaml(document: MapNode, { explain = false } = {}): string {
  function lines(node: SourceNode): string[] {
    if (node.kind === "list" && node.items.length > 0) {
      return node.items.flatMap((item) => lines(item).map((line, index) => `${index === 0 ? "- " : "  "}${line}`));
    }
    if (node.kind === "map" && node.entries.size > 0) {
      return [...node.entries].flatMap(([key, { value }]) => {
        const below = lines(value);
        if (isLeaf(value)) return [`${inline(key)}: ${below[0]}`];
        return [`${inline(key)}:`, ...below.map((line) => `  ${line}`)];
      });
    }
    const text = node.kind === "scalar" ? scalarText(node) : node.kind === "list" ? "[]" : "{}";
    if (!explain || node.origin === NOWHERE) return [text];
    return [`${text}  # ${locate(node.origin).replace(/[\0-\x1f\x7f-\x9f]/g, "?")}`];
  }
  return `${lines(document).join("\n")}\n`;
}

function isLeaf(node: SourceNode): boolean {
  return node.kind === "scalar" || (node.kind === "list" ? node.items.length : node.entries.size) === 0;
}

function scalarText({ value, text }: ScalarNode): string {
  return typeof value === "string" ? inline(value) : value === null ? "null" : text;
}

/** On one line, so that a comment can follow. */
function inline(text: string): string {
  return text.includes("\n") ? escapeForYaml(JSON.stringify(text)) : toYamlText(text).trimEnd();
}

/** Where each value was written, by its path. */
export function sourcesOf(node: SourceNode, path = ""): [path: string, position: string][] {
  if (isLeaf(node) || node.kind === "scalar") return node.origin === NOWHERE ? [] : [[path, locate(node.origin)]];
  if (node.kind === "list") return node.items.flatMap((item, index) => sourcesOf(item, `${path}[${index}]`));
  return [...node.entries].flatMap(([key, { value }]) => sourcesOf(value, path ? `${path}.${key}` : key));
}
