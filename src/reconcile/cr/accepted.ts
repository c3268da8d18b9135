// The last spec that a CR's rules accepted. It is kept in the CR's state, so that it is shown to nobody who can't read
// the CR. Its digest is in the record, so that the CR's author can't put another in its place.
import { Buffer } from "node:buffer";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { shortHash } from "../../common/hash.ts";
import { canonicalJson, parseJson, withPath } from "../../common/json.ts";
import { isBuiltinGroup } from "../../kube/builtin-kinds.ts";
import { type KubeObject, splitApiVersion } from "../../kube/objects.ts";
import { groupKindOfObject, SECRET } from "../../metadata/marks.ts";
import { LONGEST_COPY } from "../../metadata/state.ts";
import { requestOf } from "../../render/denials.ts";

const MOST_ANNOTATION_BYTES = 256 * 1024;
const LONGEST_OBJECT = 3 * 1024 * 1024;

export interface Accepted {
  readonly text: string;
  readonly digest: string;
}

export function acceptedFrom(cr: KubeObject): Accepted {
  // A Job may be named after the generation. A Deployment's rises with each annotation, so storing it would never end.
  const generation = isBuiltinGroup(splitApiVersion(cr.apiVersion).group) ? undefined : cr.metadata.generation;
  const text = canonicalJson(withPath(requestOf(cr), ["metadata", "generation"], generation));
  return { text, digest: digestOf(cr, text) };
}

function digestOf({ metadata }: KubeObject, text: string): string {
  return shortHash(`${metadata.uid} ${text}`);
}

/** For the state, which has `stored` now. Undefined where it doesn't fit, or where annotations are no place for it. */
export function packed({ text, digest }: Accepted, cr: KubeObject, stored: string | undefined): string | undefined {
  if (stored?.startsWith(digest)) return stored;
  if (groupKindOfObject(cr) === SECRET) return undefined;
  const copy = `${digest}.${deflateRawSync(text).toString("base64")}`;
  const taken = Buffer.byteLength(JSON.stringify(cr.metadata.annotations ?? {}));
  return copy.length <= LONGEST_COPY && taken + 2 * LONGEST_COPY <= MOST_ANNOTATION_BYTES ? copy : undefined;
}

/** Undefined unless `stored` is what the record vouches for. */
export function unpacked(stored: string | undefined, cr: KubeObject, digest: string | undefined): Accepted | undefined {
  if (!digest || !stored?.startsWith(`${digest}.`)) return undefined;
  try {
    const bytes = Buffer.from(stored.slice(digest.length + 1), "base64");
    const text = inflateRawSync(bytes, { maxOutputLength: LONGEST_OBJECT }).toString();
    return digestOf(cr, text) === digest ? { text, digest } : undefined;
  } catch {
    // Someone has edited it.
    return undefined;
  }
}

/** The CR as it was then, with today's status. Undefined if that was in another version. */
export function restored({ text }: Accepted, cr: KubeObject): KubeObject | undefined {
  const { metadata: { labels, annotations, generation = cr.metadata.generation }, ...content } = parseJson(
    text,
  ) as KubeObject;
  if (content.apiVersion !== cr.apiVersion) return undefined;
  return { ...content, metadata: { ...cr.metadata, labels, annotations, generation }, status: cr.status } as KubeObject;
}
