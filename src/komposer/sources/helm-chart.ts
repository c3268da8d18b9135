// Finds a chart's unpacked files, wherever it is kept.
import { existsSync } from "node:fs";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, relative } from "node:path";
import { codeOf } from "../../common/errors.ts";
import { quote } from "../../katalog/diagnostics.ts";
import type { Environment } from "../../kube/access.ts";
import type { Capabilities } from "../../kube/capabilities.ts";
import { isInside } from "../references.ts";
import { MOST_UNPACKED_BYTES } from "./archive.ts";
import { type Downloads, largerThan, SourceError } from "./download.ts";
import { gitDownload, innerPath } from "./git.ts";
import {
  CHART_FILE,
  type ChartSource,
  ociChart,
  packagedChart,
  repositoryChart,
  unpackChart,
} from "./helm-packages.ts";
import { digestOf } from "./oci/manifest.ts";

export interface ChartContext {
  downloads: Downloads;
  env: Environment;
  signal: AbortSignal;
  /** Unset where no cluster is in use. */
  capabilities?: () => Promise<Capabilities>;
}

export async function obtainChart(source: ChartSource, { downloads, env }: ChartContext): Promise<string> {
  const { repo, chart, version, path, credentials } = source;
  if (isAbsolute(repo)) return await localChart(source, downloads);
  if (repo.startsWith("oci://")) return await downloads.obtain(ociChart(source, env));
  if (/^https?:/i.test(repo)) {
    if (!URL.canParse(repo)) throw new SourceError("it is not a valid URL");
    const { pathname } = new URL(repo);
    if (/\.(?:tgz|tar\.gz)$/.test(pathname)) return await downloads.obtain(packagedChart(source, env));
    if (path === undefined && !/\.git\/?$/.test(pathname)) return await downloads.obtain(repositoryChart(source, env));
  }
  const folder = path ?? chart;
  const root = await downloads.obtain(gitDownload({ url: repo, ref: version, folder, credentials, env }));
  const found = [join(root, innerPath(path && chart || "")), root].find(isChart);
  if (!found) throw new SourceError(`there is no ${CHART_FILE} in ${folder ? quote(folder) : "the repository's root"}`);
  return found;
}

function isChart(folder: string): boolean {
  return existsSync(join(folder, CHART_FILE));
}

async function localChart(
  { repo, chart = "", version, path = "" }: ChartSource,
  downloads: Downloads,
): Promise<string> {
  const base = join(repo, innerPath(path));
  if (!existsSync(base)) throw new SourceError(`${quote(base)} does not exist`);
  const named = join(base, innerPath(chart));
  try {
    for (const place of [named, ...chart && version ? [`${named}-${innerPath(version)}.tgz`] : [], base]) {
      if (!existsSync(place)) continue;
      if (!isInside(repo, place)) throw leadsOutside(repo, place);
      if ((await stat(place)).isFile()) return await unpackFile(place, downloads);
      if (!isChart(place)) continue;
      await checkLinks(repo, place, []);
      return place;
    }
  } catch (error) {
    if (!codeOf(error)) throw error;
    throw new SourceError(`the chart cannot be read (${codeOf(error)})`);
  }
  throw new SourceError(`there is no ${CHART_FILE} in ${quote(named)}`);
}

async function unpackFile(path: string, downloads: Downloads): Promise<string> {
  if ((await stat(path)).size > MOST_UNPACKED_BYTES) throw largerThan(MOST_UNPACKED_BYTES);
  const archive = await readFile(path);
  return await downloads.assemble(`chart ${digestOf(archive)}`, (into) => unpackChart(archive, into));
}

/** Helm follows links wherever they lead, and a template can print any file that it loaded. */
async function checkLinks(root: string, folder: string, above: readonly string[]): Promise<void> {
  const real = await realpath(folder);
  if (above.includes(real)) throw new SourceError(`the link ${quote(relative(root, folder))} is part of a loop`);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const isLink = entry.isSymbolicLink() && existsSync(path);
    if (isLink && !isInside(root, path)) throw leadsOutside(root, path);
    if ((isLink ? await stat(path) : entry).isDirectory()) await checkLinks(root, path, [...above, real]);
  }
}

function leadsOutside(root: string, path: string): SourceError {
  return new SourceError(`the link ${quote(relative(root, path))} leads outside the folder that "repo" names`);
}
