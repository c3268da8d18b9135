import { type Diagnostics, quote } from "../diagnostics.ts";
import { API_VERSION } from "../shape/document.ts";
import { type MapNode, nodeAt, type SourceNode, textAt, toJson } from "../source.ts";
import { isNull, isScratchKey, scalar } from "../tree.ts";
import { Editor } from "./editor.ts";
import { respellEntry } from "./entry.ts";
import { mapPairs } from "./labels.ts";
import { MOTIFS } from "./unsupported.ts";

export const OTHER_API_VERSION = "orkestra.konductor.io/v1Alpha";

/** Takes a document whose `spec.crds` is already a list. */
export function respell(node: MapNode, diagnostics: Diagnostics): MapNode {
  const document = new Editor(node, diagnostics);
  document.replace("apiVersion", (value) => {
    return textAt(value) === OTHER_API_VERSION ? scalar(value.origin, API_VERSION) : value;
  });
  document.move("sources", "imports");
  document.refuse(MOTIFS, "motifs", "imports.motifs", "spec.motifs", "spec.imports");
  mapPairs(document, "metadata.labels", "metadata.annotations");
  for (const key of ["security", "gateway"]) dropProtections(document, key);
  document.each("spec.crds", respellEntry);
  return document.node;
}

/** Whoever wrote these relies on them, so each one is named. */
function dropProtections(document: Editor, key: string): void {
  const section = document.take(key);
  if (!section) return;
  const names = protections(section.value, key).map(quote);
  const consequence = names.length > 0 ? `, so these are not in force: ${names.join(", ")}` : "";
  const hint = "Protect the cluster with RBAC, network policies or admission policies instead";
  document.diagnostics.warning(section.keyOrigin, `Key "${key}" has no effect${consequence}`, consequence && hint);
}

/** The paths of what is switched on. A map with `enabled` is one protection, with its settings. */
function protections(node: SourceNode, path: string): string[] {
  const enabled = nodeAt(node, "enabled");
  if (isNull(node) || toJson(enabled ?? node) === false) return [];
  if (node.kind !== "map") return [path];
  const inner = [...node.entries].filter(([key, { value }]) => !isScratchKey(key) && (!enabled || value.kind === "map"))
    .flatMap(([key, { value }]) => protections(value, `${path}.${key}`));
  return enabled ? [path, ...inner] : inner;
}
