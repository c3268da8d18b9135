import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { quote } from "../katalog/diagnostics.ts";
import { readFileAs } from "../katalog/files.ts";
import { nodeAt, type SourceNode, textAt } from "../katalog/source.ts";
import { shownUrl } from "./import-files.ts";
import {
  credentialsOf,
  expand,
  type Imported,
  type Importing,
  isRemoteRepository,
  isTrusted,
  NOT_LOCAL,
  splitCredentials,
} from "./importing.ts";
import { isInside } from "./references.ts";
import { type Download, SourceError } from "./sources/download.ts";
import { gitDownload, type GitSource } from "./sources/git.ts";
import { ociDownload } from "./sources/oci.ts";
import { KATALOG_FILE } from "./sources/oci/manifest.ts";

interface Located {
  download: Download;
  label: string;
}

/** One item of `imports.registry`. */
export async function importRegistry(source: SourceNode, importing: Importing): Promise<Imported[]> {
  const written = source.kind === "scalar" ? source : nodeAt(source, "url");
  const given = written ? expand(written, importing) : importing.env.ORK_REGISTRY;
  if (!given) throw new SourceError('it has no "url", and the environment variable "ORK_REGISTRY" is not set');
  const { url, credentials: inline } = splitCredentials(given, importing);
  const credentials = credentialsOf(source, importing) ?? inline;
  const wanted = nodeAt(source, "katalog");
  const isOci = url.startsWith("oci://");
  if (wanted?.kind !== "map" && !isOci) throw new SourceError('name the Katalogs to take under "katalog"');
  const file = source.origin.file;
  const isLocal = !isRemoteRepository(url);
  // A repository's own files can point Git at any other on this machine, so remote content may not bring one along.
  if (isLocal && written && file.remote) throw new SourceError(NOT_LOCAL);
  const repository = isLocal ? resolve(written ? file.directory : ".", url.replace(/^file:\/\//, "")) : url;
  const access = { credentials, env: importing.env };
  const inOci = (reference: string) => ({ download: ociDownload(reference, access), label: reference });
  const located = wanted?.kind !== "map" ? [inOci(url)] : [...wanted.entries].map(([name, { value }]) => {
    if (!/^\w[\w.-]*$/.test(name)) throw new SourceError(`${quote(name)} is not a valid name for a Katalog`);
    const revision = revisionOf(value, name);
    if (isOci) return inOci(ociReference(url, name, revision));
    return inGit({ ...access, url: repository }, url, name, revision);
  });
  return (await Promise.all(located.map((where) => read(where, isTrusted(source), importing)))).flat();
}

type Revision = { version?: string; branch?: string; sha?: string };

function revisionOf(node: SourceNode, name: string): Revision {
  const revision = { version: textAt(node, "version"), branch: textAt(node, "branch"), sha: textAt(node, "sha") };
  if (Object.values(revision).filter(Boolean).length <= 1) return revision;
  throw new SourceError(`give ${quote(name)} only one of "version", "branch" and "sha"`);
}

function ociReference(url: string, name: string, { version, branch, sha }: Revision): string {
  const pin = sha ? `@${sha.includes(":") ? sha : `sha256:${sha}`}` : `:${version ?? branch ?? "latest"}`;
  return `${url.replace(/\/$/, "")}/${name}${pin}`;
}

/** `written` is the repository as the import names it. */
function inGit(source: GitSource, written: string, name: string, revision: Revision): Located {
  const folder = `registry/katalogs/${name}`;
  const ref = revision.version ?? revision.branch ?? revision.sha;
  if (revision.sha && !/^[\da-f]{7,64}$/i.test(revision.sha)) {
    throw new SourceError(`${quote(revision.sha)} is not a commit: "sha" takes 7 or more hexadecimal digits`);
  }
  // Git would prefer a tag of the same name.
  const exact = revision.branch ? `refs/heads/${revision.branch}` : ref;
  const download = gitDownload({ ...source, ref: exact, folder });
  // A path is locked as it was written, so that the lock file holds on other machines.
  const key = download.key.replace(source.url, () => written);
  return { download: { key, fetch: download.fetch }, label: `${shownUrl(written)}@${ref ?? "HEAD"}/${folder}` };
}

async function read({ download, label }: Located, trusted: boolean, importing: Importing): Promise<Imported[]> {
  const root = await importing.downloads.obtain(download);
  const path = join(root, KATALOG_FILE);
  if (!existsSync(path) || !isInside(root, path)) throw new SourceError(`${label} has no ${KATALOG_FILE}`);
  const file = await readFileAs(path, `${label}/${KATALOG_FILE}`, importing.diagnostics);
  return file ? [{ file: { ...file, remote: { root, trusted } }, identity: path }] : [];
}
