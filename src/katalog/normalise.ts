import { type Diagnostics, quote } from "./diagnostics.ts";
import { API_VERSION } from "./shape/document.ts";
import { type MapNode, nodeAt, originOfKey, type SourceNode, textAt } from "./source.ts";
import { respell } from "./spellings/document.ts";
import { emptyMap, isNull, isScratchKey, list, scalar, withKey, withoutKeys } from "./tree.ts";

/** Rewrites a document's other spellings to the canonical one. What it doesn't recognise is left for the check. */
export function normalise(document: MapNode, diagnostics: Diagnostics): MapNode {
  // Deeper `x-` keys go during the check, which knows the format's maps from the user's.
  const stripped = withoutKeys(document, (key) => key === "anchors" || isScratchKey(key));
  return respell(listEntries(completeBareDocument(stripped, diagnostics), diagnostics), diagnostics);
}

function completeBareDocument(document: MapNode, diagnostics: Diagnostics): MapNode {
  const missing = ["apiVersion", "metadata.name"].filter((path) => !nodeAt(document, ...path.split(".")));
  if (missing.length > 0) {
    const hint = `A full one starts with "apiVersion: ${API_VERSION}", "kind" and "metadata: {name: …}"`;
    diagnostics.note(document.origin, `This document has no ${missing.map(quote).join(" or ")}`, hint);
  }
  const crds = nodeAt(document, "crds");
  const spec = nodeAt(document, "spec") ?? emptyMap(document.origin);
  if (!crds || spec.kind !== "map" || nodeAt(spec, "crds")) return document;
  diagnostics.note(originOfKey(document, "crds"), 'Key "crds" is read as "spec.crds"');
  return withKey(withoutKeys(document, (key) => key === "crds"), "spec", withKey(spec, "crds", crds));
}

function listEntries(document: MapNode, diagnostics: Diagnostics): MapNode {
  const spec = nodeAt(document, "spec");
  const crds = nodeAt(spec, "crds");
  if (spec?.kind !== "map" || crds?.kind !== "map") return document;

  const entries: SourceNode[] = [];
  if (textAt(crds, "name") !== undefined) {
    diagnostics.error(crds.origin, 'Field "crds" holds the fields of one entry', 'Start each entry with "- "');
    entries.push(crds);
  } else {
    for (const [name, { keyOrigin, value }] of withoutKeys(crds, isScratchKey).entries) {
      // In a Komposer, null removes what was imported.
      const removed = withKey(emptyMap(keyOrigin), "enabled", scalar(keyOrigin, false));
      const hasImports = nodeAt(document, "imports") ?? nodeAt(document, "sources");
      const entry = !isNull(value) ? value : hasImports ? removed : emptyMap(keyOrigin);
      const inner = textAt(entry, "name");
      if (inner !== undefined && inner !== name) {
        const message = `The entry under ${quote(name)} is named ${quote(inner)}`;
        diagnostics.error(nodeAt(entry, "name")?.origin, message, 'Remove "name": the key names the entry');
      }
      const named = entry.kind === "map" && withKey({ ...entry, origin: keyOrigin }, "name", scalar(keyOrigin, name));
      entries.push(named || entry);
    }
  }
  return withKey(document, "spec", withKey(spec, "crds", list(crds.origin, entries)));
}
