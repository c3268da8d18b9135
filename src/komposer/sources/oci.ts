// Pulls a Katalog from an OCI registry.
import { mapPooled } from "../../common/pool.ts";
import { quote } from "../../katalog/diagnostics.ts";
import { MOST_UNPACKED_BYTES, safePath, Unpacking, writeFiles } from "./archive.ts";
import { type Download, largerThan, SourceError } from "./download.ts";
import { KATALOG_FILE, layersOf } from "./oci/manifest.ts";
import { parseReference } from "./oci/reference.ts";
import { BLOBS_AT_ONCE, Repository, type RepositoryOptions } from "./oci/repository.ts";

/** `reference` is `oci://host/name:tag` or `oci://host/name@digest`. */
export function ociDownload(reference: string, options: Pick<RepositoryOptions, "credentials" | "env">): Download {
  const parsed = parseReference(reference);
  return {
    key: reference,
    async fetch(into, signal) {
      await writeFiles(await pull(new Repository(parsed, { ...options, signal, actions: "pull" })), into);
    },
  };
}

async function pull(repository: Repository): Promise<Map<string, Uint8Array>> {
  const layers = layersOf(await repository.getManifest());
  for (const { title } of layers) safePath(title);
  const bytes = layers.reduce((total, { size }) => total + size, 0);
  if (bytes > MOST_UNPACKED_BYTES) throw largerThan(MOST_UNPACKED_BYTES);
  const blobs = await mapPooled(layers, BLOBS_AT_ONCE, (layer) => repository.getBlob(layer));
  const unpacking = new Unpacking();
  for (const [index, { title, isArchive }] of layers.entries()) {
    if (isArchive) await unpacking.addArchive(blobs[index]!);
    else unpacking.addFile(title, blobs[index]!);
  }
  // `oras push REFERENCE website/` puts everything under that name, so the one folder is the root.
  const [first] = layers;
  const folder = layers.length === 1 && first?.isArchive ? `${safePath(first.title)}/` : "";
  const all = [...unpacking.finish()];
  const start = all.every(([path]) => path.startsWith(folder)) ? folder.length : 0;
  const files = new Map(all.map(([path, content]) => [path.slice(start), content]));
  if (files.has(KATALOG_FILE)) return files;
  const found = [...files.keys()].slice(0, 5).map(quote).join(", ");
  throw new SourceError(`the artifact has no ${KATALOG_FILE} at its root; it holds ${found || "no files"}`);
}
