import { createHash } from "node:crypto";
import { asObject, asText, jsonObjectIn } from "../../../common/json.ts";
import { SourceError } from "../download.ts";
import { DIGEST } from "./reference.ts";

export const MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json";
export const TITLE = "org.opencontainers.image.title";
export const KATALOG_FILE = "katalog.yaml";
export const MOST_LAYERS = 1000;
const UNPACK = "io.deis.oras.content.unpack";

export interface Layer {
  digest: string;
  size: number;
  /** Where it goes; empty for an archive that is unpacked at the root. */
  title: string;
  isArchive: boolean;
}

/** The layers that stand for files. As with `oras pull`, others are skipped. */
export function layersOf(bytes: Uint8Array): Layer[] {
  const manifest = jsonObjectIn(bytes);
  if (manifest?.manifests) throw new SourceError("it is an index of images, not a Katalog");
  if (!Array.isArray(manifest?.layers)) throw new SourceError("the answer is not an OCI manifest");
  if (manifest.layers.length > MOST_LAYERS) {
    throw new SourceError(`it has more layers than the limit of ${MOST_LAYERS}`);
  }
  return manifest.layers.map(asObject).map(({ digest, size, mediaType, annotations }) => {
    if (!DIGEST.test(asText(digest)) || typeof size !== "number" || !Number.isSafeInteger(size) || size < 0) {
      throw new SourceError("its manifest has a layer without a valid digest and size");
    }
    const title = asText(asObject(annotations)[TITLE]);
    const isArchive = title ? asObject(annotations)[UNPACK] === "true" : /\btar([+.]gzip)?$/.test(asText(mediaType));
    return { digest: asText(digest), size, title, isArchive };
  }).filter(({ title, isArchive }) => title || isArchive);
}

export function digestOf(bytes: Uint8Array, algorithm = "sha256"): string {
  return `${algorithm}:${createHash(algorithm).update(bytes).digest("hex")}`;
}

export function hasDigest(bytes: Uint8Array, digest: string): boolean {
  return digestOf(bytes, digest.split(":")[0]) === digest;
}

export function verifyDigest(bytes: Uint8Array, expected: string, what: string): void {
  const actual = digestOf(bytes, expected.split(":")[0]);
  if (actual !== expected) throw new SourceError(`${what} should have the digest ${expected}, but has ${actual}`);
}
