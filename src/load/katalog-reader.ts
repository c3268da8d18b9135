import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { checkHookReads } from "../check/child-existence.ts";
import { messageOf } from "../common/errors.ts";
import { type HookModule, readHookModules } from "../hooks/modules.ts";
import { Diagnostics } from "../katalog/diagnostics.ts";
import { readSource, referencedPath } from "../katalog/files.ts";
import type { Entry } from "../katalog/katalog.ts";
import { defaultFiles } from "../katalog/load.ts";
import { nodeAt } from "../katalog/source.ts";
import { lockPlaceOf } from "../komposer/lock.ts";
import { type Downloads, SourceError } from "../komposer/sources/download.ts";
import type { ClusterTarget } from "../kube/find-access.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { type CompiledKatalog, lazyDownloads, load, type Source } from "./load.ts";

/** A Katalog as it was at one moment. Running it needs nothing more from the disk. */
export interface KatalogSnapshot extends CompiledKatalog {
  /** By entry name. */
  hookModules: ReadonlyMap<string, HookModule[]>;
  /** By entry name. */
  fingerprints: ReadonlyMap<string, string>;
  /** The local files and folders that were read, or looked for. */
  inputs: readonly string[];
  /** Whether a remote source failed in a way that a retry may mend. */
  hadOutage: boolean;
}

export interface Reading {
  /** Undefined if reading threw. */
  snapshot?: KatalogSnapshot;
  diagnostics: Diagnostics;
}

interface ReaderOptions {
  offline?: boolean;
  /** The cluster that charts are rendered for. */
  cluster?: ClusterTarget;
  /** The entries whose hooks are passed to `start()`. */
  hooked?: readonly string[];
}

/** Reads the same sources at the start and at each reload. */
export class KatalogReader {
  readonly #options: ReaderOptions;
  #given: readonly Source[];
  /** As given, but with standard input and pipes replaced by their text, since they can be read only once. */
  #sources: readonly Source[] | undefined;
  /** The folder of each download so far, and the lock that they were checked against. */
  #fetched = { lock: "", folders: new Map<string, string>() };

  constructor(sources: readonly Source[], options: ReaderOptions = {}) {
    this.#given = sources;
    this.#options = options;
  }

  /** For a reload, so it never rejects. With `refetch`, the remote imports are downloaded again. */
  async reread({ refetch, signal }: { refetch: boolean; signal: AbortSignal }): Promise<Reading> {
    const diagnostics = new Diagnostics();
    if (refetch) this.#fetched = { lock: "", folders: new Map() };
    try {
      return { snapshot: await this.read(diagnostics, signal), diagnostics };
    } catch (error) {
      diagnostics.error(undefined, `Cannot read the Katalog: ${messageOf(error)}`);
      return { diagnostics };
    }
  }

  /** Check `diagnostics` before using the result. */
  async read(diagnostics: Diagnostics, signal?: AbortSignal): Promise<KatalogSnapshot> {
    const sources = this.#sources ??= await this.#fixSources(diagnostics);
    const lockFile = lockPlaceOf(this.#given).path;
    const lock = await readFile(lockFile, "utf8").catch(() => "");
    if (lock !== this.#fetched.lock) this.#fetched = { lock, folders: new Map() };
    let hadOutage = false;
    const onOutage = () => hadOutage = true;
    const downloads = this.#downloads(diagnostics, signal, onOutage);
    const loaded = sources.length > 0
      ? await load(sources, { downloads, signal, cluster: this.#options.cluster, onOutage }, diagnostics)
      : { katalog: { name: "", entries: [] }, revisions: [], conversions: [], inputs: [] };
    if (!diagnostics.failed) checkHookReads(loaded.revisions, this.#options.hooked ?? [], diagnostics);
    const inputs = [...loaded.inputs, lockFile, ...loaded.katalog.entries.flatMap(localCrdFile)];
    const hookModules = new Map<string, HookModule[]>();
    for (const { name, hooks } of loaded.katalog.entries) {
      if (!hooks) continue;
      // If the Katalog has failed, `load` has already reported these modules' faults.
      const faults = diagnostics.failed ? new Diagnostics() : diagnostics;
      const { modules, paths } = await readHookModules(hooks.module, hooks.origin, faults);
      hookModules.set(name, modules);
      if (!hooks.origin.file.remote) inputs.push(...paths);
    }
    const fingerprints = new Map(
      loaded.revisions.map((one) => [one.entry.name, fingerprintOf(one, hookModules.get(one.entry.name))]),
    );
    return { ...loaded, inputs, hookModules, fingerprints, hadOutage };
  }

  async #fixSources(diagnostics: Diagnostics): Promise<Source[]> {
    // Chosen once, or another default would stand in for a file that is briefly missing.
    if (this.#given.length === 0) this.#given = defaultFiles(diagnostics);
    const sources: Source[] = [];
    for (const source of new Set(this.#given)) {
      const isReadOnce = typeof source === "string" && await isStream(source);
      const kept = isReadOnce ? await readSource(source, diagnostics) : source;
      if (kept) sources.push(kept);
    }
    return sources;
  }

  #downloads(diagnostics: Diagnostics, signal: AbortSignal | undefined, onOutage: () => void): Downloads {
    const { folders } = this.#fetched;
    const downloads = lazyDownloads(this.#given, { offline: this.#options.offline, signal }, diagnostics);
    return {
      ...downloads,
      async obtain(download) {
        const known = folders.get(download.key);
        if (known && existsSync(known)) return known;
        try {
          const folder = await downloads.obtain(download);
          folders.set(download.key, folder);
          return folder;
        } catch (error) {
          if (error instanceof SourceError && error.transient) onOutage();
          throw error;
        }
      },
    };
  }
}

/** Standard input, or a pipe such as a shell's `<(…)`. */
async function isStream(path: string): Promise<boolean> {
  if (path === "-" || /^\/dev\/(stdin$|fd\/)/.test(path)) return true;
  return await stat(path).then((found) => found.isFIFO(), () => false);
}

function localCrdFile({ node }: Entry): string[] {
  const reference = nodeAt(node, "crdFile");
  return reference?.kind === "scalar" && !reference.origin.file.remote ? [referencedPath(reference)] : [];
}
