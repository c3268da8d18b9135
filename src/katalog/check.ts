import { conform } from "./conform.ts";
import type { Diagnostics } from "./diagnostics.ts";
import { type CheckedEntry, checkEntry } from "./entry.ts";
import type { Katalog } from "./katalog.ts";
import { orderEntries } from "./relations.ts";
import { generateCrds } from "./schema/crd.ts";
import { asksForAdmission } from "./security.ts";
import { documentShape } from "./shape/document.ts";
import { itemsAt, type MapNode, nodeAt, type SourceNode, textAt } from "./source.ts";
import { list, withKey } from "./tree.ts";

/** Makes one Katalog of normalised documents. `complete` is false if some of the input could not be read. */
export async function checkDocuments(
  documents: readonly MapNode[],
  complete: boolean,
  diagnostics: Diagnostics,
): Promise<Katalog> {
  const checked: CheckedEntry[] = [];
  let metadata: SourceNode | undefined;
  for (const document of documents) {
    const header = checkHeader(document, diagnostics);
    if (!textAt(metadata, "name")) metadata = nodeAt(header, "metadata") ?? metadata;
    const finalizers = itemsAt(header, "spec", "finalizers").map((name) => textAt(name)!);
    for (const written of itemsAt(document, "spec", "crds")) {
      const entry = await checkEntry(written, finalizers, diagnostics);
      if (entry) checked.push(entry);
    }
  }

  generateCrds(checked.filter(({ enabled }) => enabled).map(({ entry }) => entry), diagnostics);
  const entries = orderEntries(checked, complete, diagnostics);
  if (entries.length === 0 && !diagnostics.failed) {
    diagnostics.warning(nodeAt(documents[0], "spec", "crds")?.origin, "No entry is enabled, so nothing will run");
  }
  const [description, version] = [textAt(metadata, "description"), textAt(metadata, "version")];
  const name = textAt(metadata, "name") ?? "katalog";
  const admission = documents.some(asksForAdmission);
  return { name, ...description && { description }, ...version && { version }, ...admission && { admission }, entries };
}

/** The valid part of a document, its entries aside. */
export function checkHeader(document: MapNode, diagnostics: Diagnostics): SourceNode | undefined {
  return conform(documentShape, withoutEntries(document), "The document", diagnostics);
}

/** Entries are checked one by one, so that a fault in the header doesn't hide theirs. */
function withoutEntries(document: MapNode): MapNode {
  const spec = nodeAt(document, "spec");
  const crds = nodeAt(spec, "crds");
  if (spec?.kind !== "map" || crds?.kind !== "list") return document;
  return withKey(document, "spec", withKey(spec, "crds", list(crds.origin, [])));
}
