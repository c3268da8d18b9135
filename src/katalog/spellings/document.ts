import type { Diagnostics } from "../diagnostics.ts";
import { API_VERSION } from "../shape/document.ts";
import { type MapNode, textAt } from "../source.ts";
import { scalar } from "../tree.ts";
import { Editor } from "./editor.ts";
import { respellEntry } from "./entry.ts";
import { mapPairs } from "./labels.ts";
import { respellSecurity } from "./security.ts";
import { MOTIFS } from "./unsupported.ts";

export const OTHER_API_VERSION = "orkestra.konductor.io/v1Alpha";

/** Takes a document whose `spec.crds` is already a list. */
export function respell(node: MapNode, diagnostics: Diagnostics): MapNode {
  const document = new Editor(node, diagnostics);
  document.replace("apiVersion", (api) => textAt(api) === OTHER_API_VERSION ? scalar(api.origin, API_VERSION) : api);
  document.move("sources", "imports");
  document.refuse(MOTIFS, "motifs", "imports.motifs", "spec.motifs", "spec.imports");
  mapPairs(document, "metadata.labels", "metadata.annotations");
  respellSecurity(document);
  document.each("spec.crds", respellEntry);
  return document.node;
}
