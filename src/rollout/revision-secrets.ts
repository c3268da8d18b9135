// A revision may hold whatever its Katalog was given, passwords included, so its contents are kept in Secrets.
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { UserError } from "../common/errors.ts";
import { asText, getPath } from "../common/json.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import type { Client, WriteOptions } from "../kube/client.ts";
import { keyOf, type ObjectName } from "../kube/objects.ts";
import { secretNames, type StoredRevision } from "../metadata/rollout.ts";

type Contents = NonNullable<StoredRevision["contents"]>;

export const SECRETS = builtinResource("Secret");
const TYPE = "orkestra.orkspace.io/revision";
const KEY = "revision.json.gz";
/** A Secret holds 1 MiB. */
const PART_BYTES = 1000 * 1000;

function contentsOf(bytes: Buffer): Contents {
  return { digest: createHash("sha256").update(bytes).digest("hex"), parts: Math.ceil(bytes.length / PART_BYTES) };
}

/** The contents of one kind's revisions. They are kept in memory too, to make up for Secrets that are missing. */
export class RevisionSecrets {
  readonly #bytes = new Map<string, Buffer>();
  /** The digests whose Secrets are known to be there. */
  readonly #confirmed = new Set<string>();

  add(bytes: Buffer): Contents {
    const contents = contentsOf(bytes);
    this.#bytes.set(contents.digest, bytes);
    return contents;
  }

  /** `object` holds the rollout's state. That vouches for the contents, so whoever can write only Secrets gains nothing. */
  async read(client: Client, object: ObjectName, contents: Contents, signal: AbortSignal): Promise<Buffer> {
    const known = this.#bytes.get(contents.digest);
    if (known) return known;
    const names = namesOf(object, contents);
    const parts = await Promise.all(names.map(async (name) => {
      const secret = await client.get(SECRETS, name, { signal });
      if (!secret) throw new UserError(`The Secret ${keyOf(name)} is missing`);
      return Buffer.from(asText(getPath(secret, ["data", KEY])), "base64");
    }));
    const bytes = Buffer.concat(parts);
    if (contentsOf(bytes).digest !== contents.digest) throw new UserError(`The Secret ${keyOf(names[0]!)} was altered`);
    this.#bytes.set(contents.digest, bytes);
    this.#confirmed.add(contents.digest);
    return bytes;
  }

  /** Makes sure that the Secrets of `revisions` are there, as far as their contents are known. */
  async write(
    client: Client,
    object: ObjectName & { labels: Record<string, string> },
    revisions: readonly StoredRevision[],
    options: WriteOptions,
  ): Promise<void> {
    for (const { contents } of revisions) {
      const bytes = contents && !this.#confirmed.has(contents.digest) && this.#bytes.get(contents.digest);
      if (!bytes) continue;
      for (const [part, name] of namesOf(object, contents).entries()) {
        const text = bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES).toString("base64");
        const present = await client.get(SECRETS, name, options);
        if (getPath(present, ["data", KEY]) === text) continue;
        if (present) await client.delete(SECRETS, name, { ...options, uid: present.metadata.uid });
        const metadata = { ...name, labels: object.labels };
        const secret = {
          apiVersion: "v1",
          kind: "Secret",
          metadata,
          type: TYPE,
          immutable: true,
          data: { [KEY]: text },
        };
        await client.create(SECRETS, secret, options);
      }
      this.#confirmed.add(contents.digest);
    }
  }

  keepOnly(revisions: readonly StoredRevision[]): void {
    for (const digest of this.#bytes.keys()) {
      if (revisions.some(({ contents }) => contents?.digest === digest)) continue;
      this.#bytes.delete(digest);
      this.#confirmed.delete(digest);
    }
  }

  /** For when others may have deleted some. */
  doubt(): void {
    this.#confirmed.clear();
  }
}

function namesOf({ name, namespace }: ObjectName, contents: Contents): ObjectName[] {
  return secretNames(name, contents).map((name) => ({ name, namespace }));
}
