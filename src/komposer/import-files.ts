import { createHash } from "node:crypto";
import { existsSync, globSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, posix, relative } from "node:path";
import { readFileAs } from "../katalog/files.ts";
import { nodeAt, type SourceFile, type SourceNode, textAt } from "../katalog/source.ts";
import {
  credentialsOf,
  expand,
  type Imported,
  type Importing,
  isTrusted,
  localPath,
  NOT_LOCAL,
  splitCredentials,
} from "./importing.ts";
import { type Credentials, SourceError } from "./sources/download.ts";

const GLOB = /[*?[{]/;

export function isUrl(text: string): boolean {
  return /^https?:\/\//i.test(text);
}

/** One item of `imports.files`. */
export async function importFiles(source: SourceNode, importing: Importing): Promise<Imported[]> {
  const from = source.origin.file;
  const text = expand(nodeAt(source, "url") ?? source, importing);
  const sha256 = textAt(source, "sha256");
  if (isUrl(text)) {
    const credentials = credentialsOf(source, importing);
    return await importUrl(text, { credentials, trusted: isTrusted(source), sha256 }, importing);
  }
  if (/^[a-z][a-z0-9+.-]+:\/\//i.test(text)) {
    throw new SourceError('only paths and http(s) URLs go under "files". Git and oci:// go under "registry" or "helm"');
  }
  if (!from.remote?.url) return importPaths(text, from, sha256, importing);
  const credentials = credentialsOf(source, importing) ?? importing.credentialsOf.get(from);
  const trusted = nodeAt(source, "trust") ? isTrusted(source) : from.remote.trusted;
  return importUrl(urlBeside(from, text), { credentials, trusted, sha256 }, importing);
}

/** The URL of a file that a downloaded one names by a relative path. It is always on the same server. */
export function urlBeside({ remote }: SourceFile, path: string): string {
  const url = URL.parse(path, remote!.url);
  if (!url || /^[/\\]/.test(path) || !isUrl(url.href)) throw new SourceError(NOT_LOCAL);
  if (!url.href.startsWith(`${new URL(remote!.url!).origin}/`)) {
    throw new SourceError("a file that travels with a URL must be on the same server");
  }
  return url.href;
}

export async function downloadFile(
  url: string,
  credentials: Credentials | undefined,
  { downloads, env }: Importing,
): Promise<string> {
  const { DOWNLOADED_FILE, httpDownload } = await import("./sources/http.ts");
  return join(await downloads.obtain(httpDownload(url, credentials, env)), DOWNLOADED_FILE);
}

/** A query may hold a token, so it is never shown. */
export function shownUrl(url: string): string {
  // An unescaped character in a password makes the URL invalid, and hides where the password ends.
  const user = URL.canParse(url) ? /^(\w+:\/\/)[^/?#]*@/ : /^(\w+:\/\/).*@/s;
  return url.replace(user, "$1").replace(/([?#]).*/s, "$1…");
}

export async function importUrl(
  written: string,
  options: { credentials?: Credentials; trusted: boolean; sha256?: string },
  importing: Importing,
): Promise<Imported[]> {
  const { url, credentials: inline } = splitCredentials(written, importing);
  if (!URL.canParse(url)) throw new SourceError("it is not a valid URL");
  const credentials = options.credentials ?? inline;
  const path = await downloadFile(url, credentials, importing);
  checkDigest(path, options.sha256);
  const read = await readFileAs(path, shownUrl(url), importing.diagnostics);
  if (!read) return [];
  const file = { ...read, remote: { root: dirname(path), url, trusted: options.trusted, companions: new Map() } };
  importing.credentialsOf.set(file, credentials);
  return [{ file, identity: new URL(url).href }];
}

async function importPaths(
  text: string,
  from: SourceFile,
  sha256: string | undefined,
  importing: Importing,
): Promise<Imported[]> {
  const path = localPath(text, from);
  const isGlob = GLOB.test(text) && !existsSync(path);
  const isIndirect = isGlob || isFolder(path);
  const paths = isIndirect ? sweep(isGlob ? text : "*.{yaml,yml,json}", isGlob ? from.directory : path) : [path];
  if (!from.remote) importing.inputs.add(isGlob ? localPath(text.split(GLOB)[0]!.replace(/[^/]*$/, ""), from) : path);
  if (paths.length === 0) throw new SourceError(isGlob ? "no file matches" : "the folder has no YAML or JSON file");
  const imported: Imported[] = [];
  for (const found of paths) {
    if (!existsSync(localPath(found, from))) throw new SourceError("there is no such file");
    if (!from.remote) importing.inputs.add(found);
    const file = await readFileAs(found, isAbsolute(text) ? found : nameBeside(from, found), importing.diagnostics);
    if (!file) continue;
    checkDigest(found, sha256);
    imported.push({ file: { ...file, remote: from.remote }, identity: realpathSync(found), isIndirect });
  }
  return imported;
}

function nameBeside({ name, directory, remote }: SourceFile, path: string): string {
  const way = relative(directory, path);
  return remote ? `${posix.dirname(name)}/${way}` : join(dirname(name), way);
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

function sweep(pattern: string, cwd: string): string[] {
  return globSync(pattern, { cwd }).map((found) => isAbsolute(found) ? found : join(cwd, found))
    .filter((path) => !isFolder(path) && !/\.test\.ya?ml$/.test(path)).sort();
}

function checkDigest(path: string, wanted: string | undefined): void {
  if (wanted === undefined) return;
  const actual = createHash("sha256").update(readFileSync(path)).digest("hex");
  if (actual !== wanted.toLowerCase().replace(/^sha256:/, "")) {
    throw new SourceError(`its SHA-256 is ${actual}, not the one given`);
  }
}
