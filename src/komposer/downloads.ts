// Gets remote content from its source or the cache, and checks it against the lock file.
import { backoffMs } from "../common/backoff.ts";
import { sleep, systemClock, withDeadline } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { codeOf, messageOf } from "../common/errors.ts";
import { MIB } from "../common/numbers.ts";
import { Semaphore } from "../common/semaphore.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { SourceFile } from "../katalog/source.ts";
import type { Environment } from "../kube/access.ts";
import { Cache, type Content } from "./cache.ts";
import { type Lock, lockPlaceOf, pinsOf, readLock } from "./lock.ts";
import { type Download, type Downloads, SourceError } from "./sources/download.ts";
import { fetchTimeout } from "./sources/request.ts";

const MOST_AT_ONCE = 8;
const MOST_RETRIES = 2;
const RETRY = { initialMs: 200, maxMs: 800, factor: 4, jitter: 0.5 };
const TIMEOUTS_IN_DEADLINE = 20;
const MOST_MIB = 256;
const DISK_FAULTS = ["ENOSPC", "EDQUOT", "EROFS", "EACCES"];

export interface DownloadOptions {
  /** They decide which lock file applies. */
  sources: readonly (string | SourceFile)[];
  env: Environment;
  diagnostics: Diagnostics;
  offline?: boolean;
  signal?: AbortSignal;
  /** Takes whatever the sources hold now, in order to pin it. */
  ignoreLock?: boolean;
}

/** For one load: each key is fetched once, and the lock file is read once. */
export class Downloader implements Downloads {
  /** The digest of everything obtained so far. */
  readonly pins = new Map<string, string>();
  readonly #options: DownloadOptions;
  readonly #obtained = new Map<string, Promise<string>>();
  readonly #assembled = new Map<string, Promise<string>>();
  readonly #limit = new Semaphore(MOST_AT_ONCE);
  #bytes = 0;
  #cache: Promise<Cache> | undefined;
  #lock: Promise<Lock | undefined> | undefined;

  constructor(options: DownloadOptions) {
    this.#options = options;
  }

  obtain(download: Download): Promise<string> {
    return once(this.#obtained, download.key, () =>
      this.#limit.run(async () => {
        this.#checkTotal();
        const { folder, digest, bytes } = await this.#contentOf(download);
        this.#bytes += bytes;
        this.#checkTotal();
        this.pins.set(download.key, digest);
        return folder;
      }));
  }

  assemble(name: string, fill: (into: string) => Promise<void>): Promise<string> {
    return once(this.#assembled, name, async () => (await (await this.#openCache()).store(fill)).folder);
  }

  async #contentOf(download: Download): Promise<Content> {
    const { key } = download;
    const pinned = await this.#pinsOf(key);
    const cache = await this.#openCache();
    if (this.#options.offline) {
      const content = await firstCached(cache, pinned ?? [await cache.lastDigestOf(key)]);
      if (content) return content;
      const what = pinned ? "its pinned content" : "it";
      throw new SourceError(`${what} is not in the cache, and --offline forbids fetching it`);
    }
    try {
      const content = await this.#fetch(download, cache, pinned);
      await cache.remember(key, content.digest);
      return content;
    } catch (error) {
      const content = pinned && isTransient(error) && await firstCached(cache, pinned);
      if (!content) throw error;
      const message = `Using the cached copy of ${JSON.stringify(key)}: ${messageOf(error)}`;
      this.#options.diagnostics.warning(undefined, message);
      return content;
    }
  }

  /** Undefined if no lock applies. */
  async #pinsOf(key: string): Promise<string[] | undefined> {
    if (this.#options.ignoreLock) return undefined;
    const { path, name } = lockPlaceOf(this.#options.sources);
    const lock = await (this.#lock ??= readLock(path));
    const pinned = lock && pinsOf(lock, name, key);
    if (pinned?.length === 0) throw new SourceError('it is not pinned in ork.lock. Run "ork lock" to pin it');
    return pinned;
  }

  #fetch(download: Download, cache: Cache, pinned: string[] | undefined): Promise<Content> {
    const { env, signal: outer } = this.#options;
    const ms = fetchTimeout(env) * TIMEOUTS_IN_DEADLINE;
    const problem = `the download did not finish within ${formatDuration(ms)}`;
    return withDeadline(systemClock, { ms, problem, outer }, async (signal) => {
      for (let attempt = 0;; attempt++) {
        try {
          signal.throwIfAborted();
          return await cache.store((into) => download.fetch(into, signal), pinned);
        } catch (error) {
          outer?.throwIfAborted();
          if (signal.aborted) throw new SourceError(problem, { transient: true });
          if (attempt === MOST_RETRIES || !isTransient(error)) throw error;
          await sleep(systemClock, backoffMs(RETRY, attempt, systemClock.random()), signal);
        }
      }
    });
  }

  #checkTotal(): void {
    if (this.#bytes > MOST_MIB * MIB) {
      throw new SourceError(`the remote imports together are larger than the limit of ${MOST_MIB} MiB`);
    }
  }

  #openCache(): Promise<Cache> {
    return this.#cache ??= Cache.open(this.#options.env);
  }
}

function once(known: Map<string, Promise<string>>, key: string, make: () => Promise<string>): Promise<string> {
  const folder = known.get(key) ?? make().catch((error) => {
    if (!DISK_FAULTS.includes(codeOf(error) ?? "")) throw error;
    throw new SourceError(`it cannot be stored in the cache: ${messageOf(error)}`);
  });
  known.set(key, folder);
  return folder;
}

async function firstCached(cache: Cache, digests: readonly (string | undefined)[]): Promise<Content | undefined> {
  for (const digest of digests) {
    const content = digest && await cache.find(digest);
    if (content) return content;
  }
  return undefined;
}

function isTransient(error: unknown): boolean {
  return error instanceof SourceError && error.transient;
}
