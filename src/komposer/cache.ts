// Remote content by digest. Everything arrives by one rename, so processes share the cache without locking it.
import { randomUUID } from "node:crypto";
import { lstat, mkdir, mkdtemp, readFile, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import process from "node:process";
import { codeOf } from "../common/errors.ts";
import { shortHash } from "../common/hash.ts";
import type { Environment } from "../kube/access.ts";
import { confine, DIGEST, type Measure, measure } from "./cache-content.ts";
import { SourceError } from "./sources/download.ts";

const MOST_PLACINGS = 3;
const CHANGED = 'its content has changed since it was pinned in ork.lock. Run "ork lock" to accept the change';

export interface Content extends Measure {
  folder: string;
}

export class Cache {
  /** A cache that can't be written, such as one built into an image, is still read. */
  readonly #readable: readonly string[];
  readonly #writable: string | undefined;

  private constructor(preferred: string | undefined, writable: string | undefined) {
    this.#readable = [...new Set([writable, preferred])].filter((root) => root !== undefined);
    this.#writable = writable;
  }

  static async open(env: Environment): Promise<Cache> {
    const preferred = preferredRoot(env);
    return new Cache(preferred, preferred && await prepare(preferred) ? preferred : await temporaryRoot());
  }

  /** Undefined if the content is missing or no longer matches its digest. */
  async find(digest: string): Promise<Content | undefined> {
    for (const root of this.#readable) {
      const content = await verified(folderOf(root, digest), digest);
      if (content) return content;
    }
    return undefined;
  }

  /** Stores what `fill` puts in an empty folder, unless it throws or the digest is not among those `pinned`. */
  async store(fill: (into: string) => Promise<void>, pinned?: readonly string[]): Promise<Content> {
    const root = this.#root();
    const staged = await mkdtemp(join(root, "staging", "new-"));
    try {
      await fill(staged);
      await confine(staged);
      const measured = await measure(staged);
      if (pinned && !pinned.includes(measured.digest)) throw new SourceError(CHANGED);
      const folder = folderOf(root, measured.digest);
      await place(staged, folder, measured.digest);
      return { ...measured, folder };
    } finally {
      await rm(staged, { recursive: true, force: true });
    }
  }

  async lastDigestOf(key: string): Promise<string | undefined> {
    for (const root of this.#readable) {
      const text = await readFile(join(root, "last", shortHash(key)), "utf8").catch(() => "");
      if (DIGEST.test(text)) return text;
    }
    return undefined;
  }

  async remember(key: string, digest: string): Promise<void> {
    const staged = join(this.#root(), "staging", randomUUID());
    await writeFile(staged, digest, { mode: 0o600, flag: "wx" });
    await rename(staged, join(this.#root(), "last", shortHash(key)));
  }

  #root(): string {
    if (this.#writable) return this.#writable;
    throw new SourceError(
      "neither the cache nor the temporary folder can be written. Set ORK_CACHE_DIR to a folder that can",
    );
  }
}

function preferredRoot({ ORK_CACHE_DIR, XDG_CACHE_HOME, HOME }: Environment): string | undefined {
  if (ORK_CACHE_DIR) return resolve(ORK_CACHE_DIR);
  if (XDG_CACHE_HOME && isAbsolute(XDG_CACHE_HOME)) return join(XDG_CACHE_HOME, "orkestra");
  return HOME ? resolve(HOME, ".cache", "orkestra") : undefined;
}

/** The name is fixed, so that runs share it. Another user could have taken that name first. */
async function temporaryRoot(): Promise<string | undefined> {
  const uid = process.getuid?.();
  let root = join(tmpdir(), `orkestra-cache-${uid ?? "user"}`);
  try {
    await mkdir(root, { mode: 0o700 }).catch(() => {});
    const stats = await lstat(root);
    const isPrivate = stats.isDirectory() && (uid === undefined || stats.uid === uid && (stats.mode & 0o077) === 0);
    if (!isPrivate) root = await mkdtemp(`${root}-`);
  } catch {
    return undefined;
  }
  return await prepare(root) ? root : undefined;
}

/** Returns whether the cache can be written. */
async function prepare(root: string): Promise<boolean> {
  try {
    for (const part of ["content", "last", "staging"]) await mkdir(join(root, part), { recursive: true, mode: 0o700 });
    await rmdir(await mkdtemp(join(root, "staging", "probe-")));
    return true;
  } catch {
    return false;
  }
}

function folderOf(root: string, digest: string): string {
  return join(root, "content", digest.replace(":", "-"));
}

async function verified(folder: string, digest: string): Promise<Content | undefined> {
  try {
    if (!(await lstat(folder)).isDirectory()) return undefined;
    const measured = await measure(folder);
    return measured.digest === digest ? { ...measured, folder } : undefined;
  } catch {
    return undefined;
  }
}

/** A good copy that is there already stays, since another process may be reading it. */
async function place(staged: string, folder: string, digest: string): Promise<void> {
  for (let attempt = 1;; attempt++) {
    try {
      return await rename(staged, folder);
    } catch (error) {
      if (await verified(folder, digest)) return;
      if (attempt === MOST_PLACINGS) throw error;
    }
    const damaged = join(dirname(staged), randomUUID());
    await rename(folder, damaged).catch((error) => {
      if (codeOf(error) !== "ENOENT") throw error;
    });
    await rm(damaged, { recursive: true, force: true });
  }
}
