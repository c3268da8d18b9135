// Follows imports and merges what they yield into the documents that the Katalog check takes.
import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { UserError } from "../common/errors.ts";
import { Semaphore } from "../common/semaphore.ts";
import { checkDocuments, checkHeader } from "../katalog/check.ts";
import { conform } from "../katalog/conform.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { readSource } from "../katalog/files.ts";
import type { Katalog } from "../katalog/katalog.ts";
import { defaultFiles, readKatalogDocuments } from "../katalog/load.ts";
import { withAdmissionOf, withSecurity } from "../katalog/security.ts";
import { imports as importsShape } from "../katalog/shape/imports.ts";
import { itemsAt, type MapNode, nodeAt, type SourceFile, type SourceNode, textAt } from "../katalog/source.ts";
import { emptyMap, list, withKey, withNodeAt, withoutKeys } from "../katalog/tree.ts";
import { fetchReferencedFiles } from "./companions.ts";
import { importChart } from "./import-charts.ts";
import { importFiles, importUrl, isUrl, shownUrl } from "./import-files.ts";
import type { ComposeOptions, Imported, Importing } from "./importing.ts";
import { distinct, overlay } from "./merge.ts";
import { isDisabled } from "./override.ts";
import { referencesOf } from "./references.ts";
import { SourceError } from "./sources/download.ts";

const IMPORTERS: Record<string, typeof importFiles> = {
  files: importFiles,
  helm: importChart,
  registry: async (source, importing) => (await import("./import-registry.ts")).importRegistry(source, importing),
};
const FINALIZERS_PATH = ["operatorBox", "finalizers"];
const DEEPEST = 20;
const MOST_FILES = 2000;

export interface Composed {
  katalog: Katalog;
  /** The local files and folders that were read, or looked for. */
  inputs: string[];
}

/** `sources` are paths, URLs, `-` or text. If `diagnostics` has failed, the result is good only for finding more faults. */
export async function compose(
  sources: readonly (string | SourceFile)[],
  options: ComposeOptions,
  diagnostics: Diagnostics,
): Promise<Composed> {
  const composer = new Composer(options, diagnostics);
  const documents = await composer.composeAll(sources.length > 0 ? sources : defaultFiles(diagnostics));
  return {
    katalog: await checkDocuments(documents, composer.isComplete, diagnostics),
    inputs: [...composer.importing.inputs],
  };
}

class Composer {
  readonly importing: Importing;
  /** False once anything couldn't be read. */
  isComplete = true;
  readonly #parsing = new Semaphore(1);
  #fileCount = 0;

  constructor({ signal = new AbortController().signal, ...rest }: ComposeOptions, diagnostics: Diagnostics) {
    this.importing = { ...rest, signal, diagnostics, inputs: new Set(), secrets: new Set(), credentialsOf: new Map() };
  }

  async composeAll(sources: readonly (string | SourceFile)[]): Promise<MapNode[]> {
    const given: Imported[] = [];
    // Downloads run at once, but each source's diagnostics are reported in order.
    for (const finish of [...new Set(sources)].map((source) => this.#beginReading(source))) {
      given.push(...await finish());
    }
    const files = [...new Map(given.map((file) => [file.identity, file])).values()];
    const documents = (await Promise.all(files.map((file) => this.#composeFile(file, [])))).flat();
    const entries = documents.flatMap(entriesOf);
    // Two entries of one name that were both written here are a mistake for the check to report, even if they are alike.
    const isOwn = (entry: SourceNode) => files.some(({ file }) => file === entry.origin.file);
    const kept = new Set([...entries.filter(isOwn), ...distinct(entries.filter((entry) => !isOwn(entry)))]);
    await Promise.all([...kept].map(async (entry) => await this.#fetchReferencedFiles(entry) || kept.delete(entry)));
    this.importing.diagnostics.orderFiles(files.map(({ file }) => file.name));
    return documents.map((document) => withEntries(document, entriesOf(document).filter((entry) => kept.has(entry))));
  }

  #beginReading(source: string | SourceFile): () => Imported[] | Promise<Imported[]> {
    if (typeof source !== "string") return () => [{ file: source, identity: source.name }];
    if (!isUrl(source)) return () => this.#readLocal(source);
    const download = importUrl(source, { trusted: false }, this.importing);
    download.catch(() => {});
    return async () => await this.#attempt(undefined, shownUrl(source), () => download) ?? [];
  }

  async #readLocal(source: string): Promise<Imported[]> {
    const { importing } = this;
    if (source !== "-") importing.inputs.add(resolve(source));
    const file = await readSource(source, importing.diagnostics);
    this.isComplete &&= !!file;
    return file ? [{ file, identity: source !== "-" && existsSync(source) ? realpathSync(source) : source }] : [];
  }

  /** The file's documents, each with its imports merged into its entries. */
  async #composeFile(source: Imported, trail: readonly Imported[]): Promise<MapNode[]> {
    const { diagnostics } = this.importing;
    // One file in each turn of the event loop, so that Leases are renewed while many are parsed.
    const { documents, complete } = await this.#parsing.run(async () => {
      await setImmediate();
      return readKatalogDocuments(source.file, diagnostics, { mayHaveNone: source.isIndirect });
    });
    this.isComplete &&= complete && (documents.length > 0 || !!source.isIndirect);
    return await Promise.all(documents.map(async (written) => {
      const document = await this.#withImports(written, [...trail, source]);
      return withEntries(document, withSecurity(entriesOf(document), document, diagnostics));
    }));
  }

  async #withImports(document: MapNode, trail: readonly Imported[]): Promise<MapNode> {
    const { diagnostics } = this.importing;
    const written = nodeAt(document, "imports");
    if (!written) return document;
    const imports = conform(importsShape, written, 'Field "imports"', diagnostics);
    const imported = (await Promise.all(
      Object.entries(IMPORTERS).flatMap(([key, importer]) =>
        itemsAt(imports, key).map((item) => this.#follow(item, importer, trail))
      ),
    )).flat();
    const entries = imported.flatMap((document) => {
      const finalizers = itemsAt(checkHeader(document, diagnostics), "spec", "finalizers");
      return entriesOf(document).map((entry) => withFinalizers(entry, finalizers));
    });
    const crds = nodeAt(document, "spec", "crds");
    const own = withAdmissionOf(imported, withoutKeys(document, (key) => key === "imports"));
    if (crds && crds.kind !== "list") return own;
    const allImported = this.isComplete && !diagnostics.failed;
    return withEntries(own, overlay(entries, entriesOf(document), allImported, diagnostics), true);
  }

  async #follow(item: SourceNode, importer: typeof importFiles, trail: readonly Imported[]): Promise<MapNode[]> {
    const documents = await this.#attempt(item, describeImport(item), async () => {
      // A glob may well match the Komposer that it is in.
      const files = (await importer(item, this.importing)).filter(({ identity, isIndirect }) =>
        !isIndirect || identity !== trail.at(-1)!.identity
      );
      for (const file of files) this.#checkTrail(file, trail);
      const found = (await Promise.all(files.map((file) => this.#composeFile(file, trail)))).flat();
      if (found.length === 0 && this.isComplete && !this.importing.diagnostics.failed) {
        throw new SourceError("there is no Katalog in it");
      }
      return found;
    });
    return documents ?? [];
  }

  #checkTrail(next: Imported, trail: readonly Imported[]): void {
    const start = trail.findIndex(({ identity }) => identity === next.identity);
    if (start >= 0) {
      const names = [...trail.slice(start), next].map(({ file }) => file.name);
      throw new SourceError(`the imports form a cycle: ${names.join(" → ")}`);
    }
    if (trail.length > DEEPEST) throw new SourceError(`imports are nested deeper than the limit of ${DEEPEST}`);
    if (++this.#fileCount > MOST_FILES) {
      throw new SourceError(`more files are imported than the limit of ${MOST_FILES}`);
    }
  }

  /** Returns whether the entry may be used. */
  async #fetchReferencedFiles(entry: SourceNode): Promise<boolean> {
    const references = isDisabled(entry) ? [] : referencesOf(entry).filter(({ origin }) => origin.file.remote);
    const results = await Promise.all(references.map((reference) => {
      const fetch = () => fetchReferencedFiles(reference, entry, this.importing).then(() => true);
      return this.#attempt(reference, JSON.stringify(reference.text), fetch);
    }));
    return results.every(Boolean);
  }

  async #attempt<T>(node: SourceNode | undefined, what: string, work: () => Promise<T>): Promise<T | undefined> {
    const { diagnostics, secrets, signal } = this.importing;
    try {
      return await work();
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof UserError)) throw error;
      this.isComplete = false;
      const cause = [...secrets].reduce((text, secret) => text.replaceAll(secret, "***"), error.message);
      diagnostics.error(node?.origin, `Cannot import ${what}: ${cause}`);
      return undefined;
    }
  }
}

function describeImport(item: SourceNode): string {
  const where = textAt(item) ?? textAt(item, "url") ?? textAt(item, "repo");
  const katalogs = nodeAt(item, "katalog");
  const what = katalogs?.kind === "map" ? [...katalogs.entries.keys()].join(", ") : textAt(item, "chart");
  const source = where === undefined
    ? "ORK_REGISTRY"
    : JSON.stringify(/^\w+:\/\//.test(where) ? shownUrl(where) : where);
  return what ? `${what} from ${source}` : source;
}

function entriesOf(document: MapNode): readonly SourceNode[] {
  return itemsAt(document, "spec", "crds");
}

/** A document whose `spec` is faulty is left as it is, unless `mayAdd` lets it gain one. */
function withEntries(document: MapNode, entries: readonly SourceNode[], mayAdd = false): MapNode {
  const spec = nodeAt(document, "spec") ?? emptyMap(document.origin);
  const crds = nodeAt(spec, "crds");
  if (spec.kind !== "map" || (crds ? crds.kind !== "list" : !mayAdd)) return document;
  return withKey(document, "spec", withKey(spec, "crds", list((crds ?? spec).origin, entries)));
}

/** An imported Katalog's `spec.finalizers` go with its own entries, and no further. */
function withFinalizers(entry: SourceNode, shared: readonly SourceNode[]): SourceNode {
  const own = nodeAt(entry, ...FINALIZERS_PATH);
  if (shared.length === 0 || entry.kind !== "map" || (own?.kind === "scalar" && own.value === false)) return entry;
  const names = own?.kind === "list" ? own.items : own?.kind === "scalar" && own.value !== true ? [own] : [];
  return withNodeAt(entry, FINALIZERS_PATH, list(shared[0]!.origin, [...shared, ...names]));
}
