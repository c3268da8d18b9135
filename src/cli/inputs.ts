import { load, type LoadedKatalog } from "../load/load.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Entry, Katalog } from "../katalog/katalog.ts";
import { readReferenced, referencedPath } from "../katalog/files.ts";
import { parseObjects, readObjects, type SourceObject } from "../katalog/objects.ts";
import { itemsAt } from "../katalog/source.ts";
import type { ClusterTarget } from "../kube/find-access.ts";
import type { FileFlags } from "./options.ts";

/** One of the objects in an entry's `crFiles`. */
export interface Sample extends SourceObject {
  entry: Entry;
}

/** Check `diagnostics` before using the result. */
export function compileKatalog(
  { file = [], offline }: FileFlags,
  diagnostics: Diagnostics,
  cluster?: ClusterTarget,
): Promise<LoadedKatalog> {
  return load(file, { offline, cluster }, diagnostics);
}

export async function readAllObjects(files: readonly string[], diagnostics: Diagnostics): Promise<SourceObject[]> {
  const objects: SourceObject[][] = [];
  for (const file of files) objects.push(await readObjects(file, diagnostics));
  return objects.flat();
}

export async function readSamples(katalog: Katalog, diagnostics: Diagnostics): Promise<Sample[]> {
  const samples: Sample[][] = [];
  for (const entry of katalog.entries) {
    for (const reference of itemsAt(entry.node, "crFiles")) {
      if (reference.kind !== "scalar" || !entry.crFiles.includes(referencedPath(reference))) continue;
      const file = await readReferenced(reference, diagnostics);
      const objects = (file && parseObjects(file, diagnostics)) ?? [];
      samples.push(objects.map((source) => ({ ...source, entry })));
    }
  }
  return samples.flat();
}
