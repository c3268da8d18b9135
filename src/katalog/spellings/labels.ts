import { type Diagnostics, quote } from "../diagnostics.ts";
import { type MapEntry, nodeAt, type SourceNode } from "../source.ts";
import type { Editor } from "./editor.ts";

/** Makes a map of `[{key, value}]` at each path. */
export function mapPairs(editor: Editor, ...paths: string[]): void {
  for (const path of paths) editor.replace(path, (node) => toMap(node, editor.diagnostics));
}

function toMap(node: SourceNode, diagnostics: Diagnostics): SourceNode {
  if (node.kind !== "list") return node;
  const entries = new Map<string, MapEntry>();
  for (const item of node.items) {
    const key = nodeAt(item, "key");
    const value = item.kind === "map" && item.entries.size === 2 && item.entries.get("value")?.value;
    if (key?.kind !== "scalar" || !value) {
      diagnostics.error(item.origin, 'An item of this list needs just "key" and "value"', "Or write a map: {app: web}");
    } else if (entries.has(key.text)) {
      diagnostics.error(key.origin, `Duplicate key ${quote(key.text)}`, "Remove one of them");
    } else entries.set(key.text, { keyOrigin: key.origin, value });
  }
  return { kind: "map", origin: node.origin, entries };
}
