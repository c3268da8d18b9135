import { Buffer } from "node:buffer";
import { readFile } from "node:fs/promises";
import type { Clock } from "../common/clock.ts";
import { codeOf, messageOf, UserError } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";

/** Both in PEM. */
export interface ClientCertificate {
  cert: string;
  key: string;
}

export interface Credential {
  /** The value of the Authorization header. */
  authorization?: string;
  certificate?: ClientCertificate;
}

export interface CredentialServices {
  clock: Clock;
  log: Logger;
}

/** Fetches a credential and says for how long it can be used. */
export type CredentialSource = (signal: AbortSignal) => Promise<{ credential: Credential; lifetimeMs: number }>;

const REREAD_MS = 60_000;
const RETRY_MS = 10_000;

/** Caches a credential until it expires or is refused, and fetches one at a time. */
export class Credentials {
  readonly #source: CredentialSource;
  readonly #clock: Clock;
  #credential: Credential | undefined;
  #staleAt = 0;
  #fetching: { result: Promise<Credential>; controller: AbortController } | undefined;

  constructor(source: CredentialSource, clock: Clock) {
    this.#source = source;
    this.#clock = clock;
  }

  /** Synchronous while the cached credential is good, so that a request seldom has to wait for it. */
  current(): Credential | Promise<Credential> {
    if (this.#credential && this.#clock.now() < this.#staleAt) return this.#credential;
    return this.#fetch();
  }

  /** Called on a 401. Tells whether `current` now has something else to try. */
  async renew(refused: Credential): Promise<boolean> {
    // Requests that were in flight together are refused together, and need only one renewal.
    const latest = this.#credential && this.#credential !== refused ? this.#credential : await this.#fetch();
    return latest.authorization !== refused.authorization || latest.certificate?.cert !== refused.certificate?.cert;
  }

  /** Stops a renewal that is under way. */
  cancel(): void {
    this.#fetching?.controller.abort();
  }

  #fetch(): Promise<Credential> {
    if (!this.#fetching) {
      const controller = new AbortController();
      const result = this.#source(controller.signal).then(({ credential, lifetimeMs }) => {
        this.#staleAt = this.#clock.now() + lifetimeMs;
        return this.#credential = credential;
      }).finally(() => this.#fetching = undefined);
      this.#fetching = { result, controller };
    }
    return this.#fetching.result;
  }
}

/** Credentials that are read again every minute, since their files get rotated. A failed read keeps the last ones. */
export function rereadCredentials(read: () => Promise<Credential>, services: CredentialServices): Credentials {
  let last: Credential | undefined;
  return new Credentials(async () => {
    try {
      last = await read();
      return { credential: last, lifetimeMs: REREAD_MS };
    } catch (error) {
      if (!last) throw error;
      services.log.warn("Keeping the previous credentials", { error: messageOf(error) });
      return { credential: { ...last }, lifetimeMs: RETRY_MS };
    }
  }, services.clock);
}

/** The Authorization header for a token. `origin` names it in errors, which never show the token itself. */
export function bearer(token: string, origin: string): string {
  const trimmed = token.trim();
  if (trimmed === "") throw new UserError(`The token from ${origin} is empty`);
  if (/[^ -~]/.test(trimmed)) throw new UserError(`The token from ${origin} has a line break or a non-ASCII character`);
  return `Bearer ${trimmed}`;
}

export function basicAuthorization(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}

export async function readTokenFile(path: string): Promise<string> {
  return bearer(await readNamedFile("token file", path), `"${path}"`);
}

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: "no such file",
  EACCES: "permission denied",
  EISDIR: "it is a directory",
};

export async function readNamedFile(what: string, path: string): Promise<string> {
  try {
    return await readFile(path, "utf8");
  } catch (cause) {
    const problem = FILE_PROBLEMS[codeOf(cause) ?? ""] ?? messageOf(cause);
    throw new UserError(`Cannot read the ${what} "${path}": ${problem}`, { cause });
  }
}
