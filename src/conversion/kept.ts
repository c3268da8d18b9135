// Fields that a round trip would lose are kept in annotations, one for each. This format is stored in clusters.
import { Buffer } from "node:buffer";
import { rememberedHash } from "../common/hash.ts";
import {
  asObject,
  getKey,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
  parseJson,
  stringifyJson,
} from "../common/json.ts";
import type { Path } from "../expression/expression.ts";
import type { KubeObject } from "../kube/objects.ts";
import { IDENTITY_KEYS } from "./step.ts";

export const KEPT_PREFIX = "conversion.orkestra.orkspace.io/";

const ANNOTATIONS_LIMIT_BYTES = 256 * 1024;
/** A map with more keys than this, lost whole, is kept whole: an annotation for each key might not fit. */
const MOST_SEPARATE_KEYS = 32;
const DEEPEST_PATH = 100;

export interface Kept {
  readonly version: string;
  readonly path: Path;
  /** Undefined where the field was absent. */
  readonly value: Json | undefined;
  /** The version that it was converted to, whose fields `base` hashes. */
  readonly via: string;
  readonly base: string;
}

export function keyOfKept({ version, path }: Pick<Kept, "version" | "path">): string {
  return KEPT_PREFIX + rememberedHash(JSON.stringify([version, ...path]));
}

export function formatKept({ version, path, value, via, base }: Kept): string {
  return stringifyJson({ v: 1, version, path: [...path], value, absent: value === undefined || undefined, via, base });
}

/** Anyone may write an annotation, so this gives undefined for whatever isn't exactly right. */
export function parseKept(key: string, text: string): Kept | undefined {
  let stored: JsonObject;
  try {
    stored = asObject(parseJson(text));
  } catch {
    return undefined;
  }
  const { v, version, path, value, absent, via, base } = stored;
  if (v !== 1 || typeof version !== "string" || typeof via !== "string" || typeof base !== "string") return undefined;
  if (!Array.isArray(path) || !path.every((step) => typeof step === "string")) return undefined;
  if (path.length === 0 || path.length > DEEPEST_PATH || IDENTITY_KEYS.includes(path[0]!)) return undefined;
  if ((absent === true) === (value !== undefined) || keyOfKept({ version, path }) !== key) return undefined;
  return { version, path, value, via, base };
}

export function keptAnnotations({ metadata }: KubeObject): [key: string, text: string][] {
  return Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith(KEPT_PREFIX));
}

type Loss = Pick<Kept, "path" | "value">;

/** The fields of `original` that `rebuilt` gets wrong. Lists count as one field. */
export function findLosses(original: JsonObject, rebuilt: JsonObject, path: Path = [], losses: Loss[] = []): Loss[] {
  for (const key in original) {
    const value = original[key];
    if (value === undefined || (path.length === 0 && IDENTITY_KEYS.includes(key))) continue;
    const other = getKey(rebuilt, key);
    if (value === other) continue;
    const size = isObject(value) ? Object.keys(value).length : 0;
    const isSplit = isObject(other) || (other === undefined && size > 0 && size <= MOST_SEPARATE_KEYS);
    if (isObject(value) && isSplit && path.length < DEEPEST_PATH - 1) {
      findLosses(value, asObject(other), [...path, key], losses);
    } else if (!jsonEqual(value, other)) losses.push({ path: [...path, key], value });
  }
  for (const key in rebuilt) {
    if (rebuilt[key] !== undefined && getKey(original, key) === undefined) {
      losses.push({ path: [...path, key], value: undefined });
    }
  }
  return losses;
}

/** Adds as much as the server's limit has room for, smallest first, and returns what had to be dropped. */
export function addKept(annotations: Record<string, string>, kept: readonly Kept[]): Kept[] {
  const sizeOf = (key: string, text: string) => Buffer.byteLength(key) + Buffer.byteLength(text);
  let room = ANNOTATIONS_LIMIT_BYTES;
  for (const key in annotations) room -= sizeOf(key, annotations[key]!);
  const entries = kept.map((field) => {
    const key = keyOfKept(field);
    const text = formatKept(field);
    return { field, key, text, size: sizeOf(key, text) };
  });
  const dropped: Kept[] = [];
  for (const { field, key, text, size } of entries.sort((a, b) => a.size - b.size)) {
    if ((room -= size) < 0) dropped.push(field);
    else annotations[key] = text;
  }
  return dropped;
}
