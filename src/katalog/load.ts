import { existsSync } from "node:fs";
import { type Diagnostics, quote } from "./diagnostics.ts";
import { normalise } from "./normalise.ts";
import { API_GROUP, KINDS } from "./shape/document.ts";
import { type MapNode, nodeAt, type SourceFile, type SourceNode, textAt } from "./source.ts";
import { OTHER_API_VERSION } from "./spellings/document.ts";
import { MOTIFS } from "./spellings/unsupported.ts";
import { describeNode } from "./tree.ts";
import { parseDocuments } from "./yaml.ts";

export const DEFAULT_FILES = ["katalog.yaml", "komposer.yaml"];

/** The first default file that exists. */
export function defaultFiles(diagnostics: Diagnostics): string[] {
  const paths = DEFAULT_FILES.filter((name) => existsSync(name)).slice(0, 1);
  if (paths.length === 0) {
    diagnostics.error(undefined, `There is no ${DEFAULT_FILES.join(" or ")} in this folder`, "Name a file with --file");
  }
  return paths;
}

/** A file's Katalogs and Komposers, normalised. `complete` is false if some of it could not be read. */
export function readKatalogDocuments(
  file: SourceFile,
  diagnostics: Diagnostics,
  { mayHaveNone = false } = {},
): { documents: MapNode[]; complete: boolean } {
  const parsed = parseDocuments(file, "katalog", diagnostics);
  const motifs = parsed.documents.filter(isMotif);
  for (const motif of motifs) diagnostics.error(nodeAt(motif, "kind")?.origin, MOTIFS.message, MOTIFS.hint);
  const all = parsed.documents.filter((document) => !isMotif(document));
  const complete = parsed.complete && motifs.length === 0;
  const documents = all.filter(isKatalog).map((document) => normalise(document, diagnostics));
  // A "---" in the middle of a Katalog leaves a shorter one that is valid, and that would prune the rest.
  const severed = all.filter((document, at) =>
    !isKatalog(document) && !nodeAt(document, "kind") && all.slice(0, at).some(isKatalog)
  );
  for (const rest of severed) {
    const hint = 'Is the "---" above it misplaced?';
    diagnostics.error(rest.origin, `A Katalog is followed by ${describeDocument(rest)}`, hint);
  }
  if (mayHaveNone) return { documents, complete };
  if (documents.length === 0 && complete) {
    const found = all[0] ? `it starts with ${describeDocument(all[0])}` : "it is empty";
    const hint = 'A Katalog has "kind: Katalog" and lists its operators under "spec.crds"';
    diagnostics.error(all[0]?.origin, `There is no Katalog in ${JSON.stringify(file.name)}: ${found}`, hint);
    return { documents, complete };
  }
  for (const other of all.filter((document) => !isKatalog(document) && !severed.includes(document))) {
    const skipped = `Skipped ${describeDocument(other)}`;
    if (nodeAt(other, "kind")) diagnostics.note(other.origin, `${skipped}: it is not a Katalog`);
    else diagnostics.warning(other.origin, skipped);
  }
  return { documents, complete };
}

/** A Katalog with a missing or misspelt kind counts, so that it is refused instead of skipped. */
function isKatalog(document: SourceNode): document is MapNode {
  const kind = textAt(document, "kind");
  if (hasOurApiVersion(document)) return true;
  if (kind !== undefined && KINDS.some((known) => known.toLowerCase() === kind.toLowerCase())) return true;
  const typed = kind !== undefined && nodeAt(document, "apiVersion") !== undefined;
  return !typed && (nodeAt(document, "spec", "crds") ?? nodeAt(document, "crds")) !== undefined;
}

function isMotif(document: SourceNode): boolean {
  return textAt(document, "kind") === "Motif" && (hasOurApiVersion(document) || !nodeAt(document, "apiVersion"));
}

function hasOurApiVersion(document: SourceNode): boolean {
  const apiVersion = textAt(document, "apiVersion") ?? "";
  return apiVersion.startsWith(`${API_GROUP}/`) || apiVersion === OTHER_API_VERSION;
}

function describeDocument(document: SourceNode): string {
  if (document.kind !== "map") return describeNode(document);
  const kind = textAt(document, "kind");
  return kind === undefined ? 'a document without "kind"' : `a document of kind ${quote(kind)}`;
}
