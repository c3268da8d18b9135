// Publishes a Katalog's folder as an OCI artifact. Each file is a layer, so no time, owner or compressor shapes the digest.
import { Buffer } from "node:buffer";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, posix, relative } from "node:path";
import { codeOf, UserError } from "../common/errors.ts";
import { canonicalJson, type JsonObject } from "../common/json.ts";
import { MIB } from "../common/numbers.ts";
import { mapPooled } from "../common/pool.ts";
import { Diagnostics } from "../katalog/diagnostics.ts";
import { readKatalogDocuments } from "../katalog/load.ts";
import { itemsAt, nodeAt, type SourceFile, textAt } from "../katalog/source.ts";
import type { Environment } from "../kube/access.ts";
import { GitIgnore } from "./git-ignore.ts";
import { isInside } from "./references.ts";
import { MOST_UNPACKED_BYTES, safePath } from "./sources/archive.ts";
import type { Credentials } from "./sources/download.ts";
import { digestOf, KATALOG_FILE, MANIFEST_TYPE, MOST_LAYERS, TITLE } from "./sources/oci/manifest.ts";
import type { Reference } from "./sources/oci/reference.ts";
import { BLOBS_AT_ONCE, Repository } from "./sources/oci/repository.ts";

const ARTIFACT_TYPE = "application/vnd.orkestra.katalog.v1";
const FILE_TYPE = "application/vnd.orkestra.katalog.file.v1";
const EMPTY_TYPE = "application/vnd.oci.empty.v1+json";
const EMPTY_CONFIG = Buffer.from("{}");
const ANNOTATIONS = {
  name: TITLE,
  description: "org.opencontainers.image.description",
  version: "org.opencontainers.image.version",
  author: "org.opencontainers.image.authors",
  license: "org.opencontainers.image.licenses",
  tags: "io.orkspace.orkestra.tags",
};

/** A folder's content, ready to publish. */
export interface Parcel {
  /** By path, in order. */
  files: Map<string, Uint8Array>;
  leftOut: { path: string; reason: string }[];
}

/** Reads the folder that a Katalog is in. The Katalog itself becomes `katalog.yaml`, whatever it is called here. */
export async function gather(katalogPath: string): Promise<Parcel> {
  const root = await realpath(dirname(katalogPath));
  const main = basename(katalogPath);
  const files = new Map<string, Uint8Array>([[KATALOG_FILE, await readFile(katalogPath)]]);
  const leftOut: Parcel["leftOut"] = [];
  let bytes = files.get(KATALOG_FILE)!.length;
  const gitIgnore = new GitIgnore(root);

  /** A link is sent as a copy, so what it leads to counts too. */
  async function reasonToIgnore(place: string, real: string): Promise<string | undefined> {
    const isFolder = (await stat(real)).isDirectory();
    const [own, target] = await Promise.all([place, real].map((path) => gitIgnore.ignoredBy(path, isFolder)));
    const file = own ?? target;
    return file && `${own ? "it" : "it is a link to what"} is ignored by ${JSON.stringify(relative(root, file))}`;
  }

  async function walk(folder: string, above: readonly string[]): Promise<void> {
    for (const name of (await readdir(join(root, folder))).sort()) {
      const path = posix.join(folder, name);
      if (path === main) continue;
      const real = await realpath(join(root, path)).catch(() => undefined);
      const reason = path === KATALOG_FILE ? `${main} takes its place` : await reasonToOmit(name, real, root, above) ??
        await reasonToIgnore(join(above.at(-1)!, name), real!);
      if (reason) {
        leftOut.push({ path, reason });
        continue;
      }
      const found = await stat(real!);
      if (found.isDirectory()) await walk(path, [...above, real!]);
      else if ((bytes += found.size) > MOST_UNPACKED_BYTES) {
        throw new UserError(`${JSON.stringify(path)} takes it past the limit of ${MOST_UNPACKED_BYTES / MIB} MiB`);
      } else if (files.set(safePath(path), await readFile(real!)).size > MOST_LAYERS) {
        throw new UserError(`the folder holds more files than the limit of ${MOST_LAYERS}`);
      }
    }
  }

  await walk(".", [root]).catch((error) => {
    throw codeOf(error) ? new UserError(`${JSON.stringify(error.path)} cannot be read (${codeOf(error)})`) : error;
  });
  return { files: new Map([...files].sort(([a], [b]) => a < b ? -1 : 1)), leftOut };
}

async function reasonToOmit(
  name: string,
  real: string | undefined,
  root: string,
  above: readonly string[],
): Promise<string | undefined> {
  if (name.startsWith(".")) return "its name starts with a dot";
  if (name === "node_modules") return "it holds installed packages";
  if (!real) return "it is a link that leads nowhere";
  if (!isInside(root, real)) return "it is a link that leads outside the folder";
  if (/[/\\](\.|node_modules([/\\]|$))/.test(real.slice(root.length))) return "it is a link to what is left out";
  if (above.includes(real)) return "it is a link to a folder that it is in";
  const found = await stat(real);
  return found.isFile() || found.isDirectory() ? undefined : "it is neither a file nor a folder";
}

export interface PushOptions {
  env: Environment;
  signal: AbortSignal;
  /** Moves a tag that already names other content. */
  force?: boolean;
}

/** Returns the digest. The tag moves last, so a push that fails leaves it as it was. */
export async function push({ files }: Parcel, reference: Reference, options: PushOptions): Promise<string> {
  const credentials = credentialsIn(options.env);
  const repository = new Repository(reference, { ...options, credentials, actions: "pull,push" });
  const text = new TextDecoder().decode(files.get(KATALOG_FILE));
  const manifest = Buffer.from(canonicalJson({
    schemaVersion: 2,
    mediaType: MANIFEST_TYPE,
    artifactType: ARTIFACT_TYPE,
    config: describe(EMPTY_TYPE, EMPTY_CONFIG),
    layers: [...files].map(([path, bytes]) => ({ ...describe(FILE_TYPE, bytes), annotations: { [TITLE]: path } })),
    annotations: annotationsOf({ name: KATALOG_FILE, text, directory: "." }),
  }));
  // The first upload goes alone, so that a wrong password is tried once.
  await repository.putBlob(EMPTY_CONFIG);
  // Importers of that tag would lose whatever the new content lacks, and the registry may collect the old.
  const taken = options.force || reference.tag === "latest" ? undefined : await repository.taggedDigest();
  if (taken && taken !== digestOf(manifest)) {
    throw new UserError(`the tag already names other content (${taken}). Use a new tag, or --force to move it`);
  }
  const distinct = new Map([...files.values()].map((bytes) => [digestOf(bytes), bytes]));
  await mapPooled([...distinct.values()], BLOBS_AT_ONCE, (bytes) => repository.putBlob(bytes));
  await repository.putManifest(manifest);
  return digestOf(manifest);
}

function describe(mediaType: string, bytes: Uint8Array): JsonObject {
  return { mediaType, digest: digestOf(bytes), size: bytes.length };
}

function annotationsOf(file: SourceFile): Record<string, string> {
  const metadata = nodeAt(readKatalogDocuments(file, new Diagnostics()).documents[0], "metadata");
  const pairs = Object.entries(ANNOTATIONS).map(([key, annotation]) => [
    annotation,
    textAt(metadata, key) ?? itemsAt(metadata, key).map((item) => textAt(item)).join(","),
  ]);
  return Object.fromEntries(pairs.filter(([, value]) => value));
}

function credentialsIn(env: Environment): Credentials | undefined {
  const read = (name: string) => env[`ORK_REGISTRY_${name}`]?.trim();
  const [username, password, token] = ["USERNAME", "PASSWORD", "TOKEN"].map(read);
  if (!username !== !password || (token && username)) {
    throw new UserError("set both ORK_REGISTRY_USERNAME and ORK_REGISTRY_PASSWORD, or only ORK_REGISTRY_TOKEN");
  }
  if (token) return { type: "bearer", token };
  return username && password ? { type: "basic", username, password } : undefined;
}
