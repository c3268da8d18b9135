import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { checkDocuments } from "./check.ts";
import { type Diagnostics, quote } from "./diagnostics.ts";
import { readSource } from "./files.ts";
import type { Katalog } from "./katalog.ts";
import { normalise } from "./normalise.ts";
import { API_GROUP, KINDS } from "./shape/document.ts";
import { type MapNode, nodeAt, type SourceFile, type SourceNode, textAt } from "./source.ts";
import { OTHER_API_VERSION } from "./spellings/document.ts";
import { MOTIFS } from "./spellings/unsupported.ts";
import { describeNode } from "./tree.ts";
import { parseDocuments } from "./yaml.ts";

const DEFAULT_FILES = ["katalog.yaml", "komposer.yaml"];

/**
 * Loads paths, or standard input for `-`, as one Katalog. With none, it takes the first default file that exists.
 * Faults go to `diagnostics`, and if it has failed the result is good only for finding more of them.
 */
export async function loadKatalog(files: readonly string[], diagnostics: Diagnostics): Promise<Katalog> {
  const paths = files.length > 0 ? files : DEFAULT_FILES.filter((name) => existsSync(name)).slice(0, 1);
  if (paths.length === 0) {
    diagnostics.error(undefined, `There is no ${DEFAULT_FILES.join(" or ")} in this folder`, "Name a file with --file");
  }
  const sources = new Map<string, SourceFile | undefined>();
  for (const path of paths) {
    const key = path === "-" ? path : resolve(path);
    if (!sources.has(key)) sources.set(key, await readSource(path, diagnostics));
  }
  return build([...sources.values()], diagnostics);
}

export function parseKatalog(sources: readonly SourceFile[], diagnostics: Diagnostics): Promise<Katalog> {
  return build(sources, diagnostics);
}

/** A source is undefined if it could not be read. */
function build(sources: readonly (SourceFile | undefined)[], diagnostics: Diagnostics): Promise<Katalog> {
  const files = sources.map((source) => source && readKatalogDocuments(source, diagnostics));
  const documents = files.flatMap((file) => file?.documents ?? []).map((node) => normalise(node, diagnostics));
  return checkDocuments(documents, files.every((file) => file?.complete), diagnostics);
}

function readKatalogDocuments(file: SourceFile, diagnostics: Diagnostics): { documents: MapNode[]; complete: boolean } {
  const parsed = parseDocuments(file, "katalog", diagnostics);
  const motifs = parsed.documents.filter(isMotif);
  for (const motif of motifs) diagnostics.error(nodeAt(motif, "kind")?.origin, MOTIFS.message, MOTIFS.hint);
  const all = parsed.documents.filter((document) => !isMotif(document));
  const complete = parsed.complete && motifs.length === 0;
  const documents = all.filter(isKatalog);
  if (documents.length === 0 && complete) {
    const found = all[0] ? `it starts with ${describeDocument(all[0])}` : "it is empty";
    const hint = 'A Katalog has "kind: Katalog" and lists its operators under "spec.crds"';
    diagnostics.error(all[0]?.origin, `There is no Katalog in ${JSON.stringify(file.name)}: ${found}`, hint);
    return { documents, complete };
  }
  for (const other of all.filter((document) => !isKatalog(document))) {
    if (nodeAt(other, "kind")) {
      diagnostics.note(other.origin, `Skipped ${describeDocument(other)}: it is not a Katalog`);
    } else diagnostics.warning(other.origin, `Skipped ${describeDocument(other)}`, 'Is the "---" above it misplaced?');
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
