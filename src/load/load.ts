import process from "node:process";
import { checkKatalog } from "../check/mod.ts";
import { unlessAborted } from "../common/clock.ts";
import { checkSignals } from "../compile/check-signals.ts";
import { checkOperations } from "../compile/operations/check.ts";
import { compileRevisions, type Revision } from "../compile/revision.ts";
import { compileConversions, type Conversion } from "../conversion/conversion.ts";
import { checkHooks, importsOfModule } from "../hooks/modules.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Katalog } from "../katalog/katalog.ts";
import type { SourceFile } from "../katalog/source.ts";
import { compose, type Composed } from "../komposer/compose.ts";
import type { Downloads } from "../komposer/sources/download.ts";
import type { Environment } from "../kube/access.ts";
import type { Capabilities } from "../kube/capabilities.ts";
import type { ClusterTarget } from "../kube/find-access.ts";

/** A path, a URL, `-` for standard input, or text. */
export type Source = string | SourceFile;
type Sources = readonly Source[];

interface LoadOptions {
  /** Takes remote imports from the cache only. */
  offline?: boolean;
  env?: Environment;
  signal?: AbortSignal;
  /** In place of the cache and lock file that go with the sources. */
  downloads?: Downloads;
  /** The cluster that charts are rendered for. It is asked only if there is a chart. */
  cluster?: ClusterTarget;
  /** Called if that cluster does not answer. */
  onOutage?(): void;
}

export interface CompiledKatalog {
  katalog: Katalog;
  revisions: Revision[];
  conversions: Conversion[];
}

export interface LoadedKatalog extends CompiledKatalog, Composed {}

/**
 * Composes, compiles and checks a Katalog, for every command, so that none takes what another refuses.
 * It goes on after a fault, to find them all. Check `diagnostics` before using the result.
 */
export async function load(sources: Sources, options: LoadOptions, diagnostics: Diagnostics): Promise<LoadedKatalog> {
  const loaded = await loadUnchecked(sources, options, diagnostics);
  checkKatalog(loaded, diagnostics);
  return loaded;
}

/** Skips the checks against schemas, so that they never block a maintenance command. Those render no child. */
export async function loadUnchecked(
  sources: Sources,
  options: LoadOptions,
  diagnostics: Diagnostics,
): Promise<LoadedKatalog> {
  const composed = await composeKatalog(sources, options, diagnostics);
  const { katalog } = composed;
  const revisions = compileRevisions(katalog, diagnostics);
  checkSignals(revisions, diagnostics);
  for (const revision of revisions) checkOperations(revision, diagnostics);
  const conversions = compileConversions(katalog, diagnostics);
  await checkHooks(katalog, diagnostics);
  return { ...composed, revisions, conversions };
}

export function composeKatalog(sources: Sources, options: LoadOptions, diagnostics: Diagnostics): Promise<Composed> {
  const { env = process.env, signal, downloads = lazyDownloads(sources, options, diagnostics) } = options;
  return compose(
    sources,
    { downloads, env, signal, importsOfModule, capabilities: lazyCapabilities(options) },
    diagnostics,
  );
}

function lazyCapabilities({ cluster, signal, onOutage }: LoadOptions): (() => Promise<Capabilities>) | undefined {
  if (!cluster) return undefined;
  let asked: Promise<Capabilities> | undefined;
  return () => {
    asked ??= import("../kube/capabilities.ts").then(({ readCapabilities }) => readCapabilities(cluster));
    asked.catch(() => onOutage?.());
    return unlessAborted(asked, signal);
  };
}

/** Most Katalogs import nothing remote, so the cache and its code are loaded at the first download. */
export function lazyDownloads(sources: Sources, options: LoadOptions, diagnostics: Diagnostics): Downloads {
  const { env = process.env, signal, offline = false } = options;
  let opened: Promise<Downloads> | undefined;
  const open = () =>
    opened ??= import("../komposer/downloads.ts")
      .then(({ Downloader }) => new Downloader({ sources, offline, env, signal, diagnostics }));
  return {
    obtain: async (download) => (await open()).obtain(download),
    assemble: async (name, fill) => (await open()).assemble(name, fill),
  };
}
