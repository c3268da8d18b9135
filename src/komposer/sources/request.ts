// One HTTP exchange with a source. No error repeats a URL or a server's words, since either may hold a token.
import { Buffer } from "node:buffer";
import { STATUS_CODES } from "node:http";
import process from "node:process";
import { systemClock } from "../../common/clock.ts";
import { formatDuration, parseDuration } from "../../common/duration.ts";
import { codeOf, messageOf } from "../../common/errors.ts";
import { MIB } from "../../common/numbers.ts";
import { VERSION } from "../../common/version.ts";
import { quote } from "../../katalog/diagnostics.ts";
import type { Environment } from "../../kube/access.ts";
import { basicAuthorization } from "../../kube/credentials.ts";
import { exposureOf } from "../../kube/proxy-settings.ts";
import { type Credentials, largerThan, SourceError } from "./download.ts";

const DEFAULT_TIMEOUT = "15s";
const MOST_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

const UNTRUSTED = "the server's TLS certificate is not trusted, has expired or is another host's";
const NETWORK_CAUSES: [pattern: RegExp, cause: string, transient: boolean][] = [
  [/ECONNREFUSED|connection refused/i, "the connection was refused", true],
  [/ENOTFOUND|EAI_AGAIN|dns error/i, "the host name could not be resolved", true],
  [/certificate|\bCERT_|_CERT\b/i, UNTRUSTED, false],
  [/ERR_SSL|corrupt message/i, "the server does not speak TLS", false],
  [/bad port|port \d+ are blocked/i, "its port is reserved for another protocol", false],
  [/ETIMEDOUT|TIMEOUT|timed out/i, "the connection timed out", true],
];

export interface RequestOptions {
  signal: AbortSignal;
  /** The most bytes of body to accept, counted after decompression. */
  limit: number;
  method?: string;
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** Sent only until a redirect leaves the URL's origin. */
  credentials?: Credentials;
  env?: Environment;
}

export interface Reply {
  status: number;
  headers: Headers;
  body: Buffer;
  /** Where the redirects ended. It is not for showing. */
  url: URL;
  /** Whether the last request carried the credentials. */
  authenticated: boolean;
}

/** For how many milliseconds a source may send nothing. */
export function fetchTimeout(env: Environment = process.env): number {
  const text = env.ORK_FETCH_TIMEOUT || DEFAULT_TIMEOUT;
  const ms = parseDuration(text);
  if (!ms) throw new SourceError(`ORK_FETCH_TIMEOUT must be a duration above zero, such as "30s", not ${quote(text)}`);
  return ms;
}

/** Follows redirects and reads the whole body. Any status is a reply; `statusError` explains an unwanted one. */
export async function request(url: string | URL, options: RequestOptions): Promise<Reply> {
  const timeout = fetchTimeout(options.env);
  const ended = new AbortController();
  let cancel: (() => void) | undefined;
  function expectProgress(): void {
    cancel?.();
    // Fetch reports no progress of an upload, so each MiB of it gets the time again.
    const ms = timeout * (1 + Math.floor((options.body?.length ?? 0) / MIB));
    cancel = systemClock.after(ms, () => ended.abort());
  }
  try {
    const signal = AbortSignal.any([options.signal, ended.signal]);
    return await exchange(new URL(url), { ...options, signal }, expectProgress);
  } catch (error) {
    options.signal.throwIfAborted();
    if (error instanceof SourceError) throw error;
    if (!ended.signal.aborted) throw networkError(error);
    throw new SourceError(`the download stalled: nothing arrived for ${formatDuration(timeout)}`, { transient: true });
  } finally {
    cancel?.();
  }
}

/** Throws unless credentials may be sent there. */
export function requirePrivacy(url: URL): void {
  const exposure = exposureOf(url);
  if (exposure) throw new SourceError(exposure);
}

export function statusError({ status, authenticated }: Pick<Reply, "status" | "authenticated">): SourceError {
  const answer = `the server answered ${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();
  if (status === 401 || status === 403) {
    return new SourceError(`${answer}: ${authenticated ? "it refused the credentials" : "it was sent no credentials"}`);
  }
  return new SourceError(answer, { transient: status >= 500 || status === 408 || status === 429 });
}

async function exchange(url: URL, options: RequestOptions, expectProgress: () => void): Promise<Reply> {
  let { credentials, method = "GET", body, signal } = options;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const headers = new Headers({ "user-agent": `ork/${VERSION}`, ...options.headers });
    if (credentials && !(credentials.type === "bearer" && credentials.isPublic)) requirePrivacy(url);
    if (credentials) headers.set("authorization", authorization(credentials));
    expectProgress();
    const response = await fetch(url, { method, headers, body: body as BodyInit, signal, redirect: "manual" });
    const { status } = response;
    const location = REDIRECTS.includes(status) ? response.headers.get("location") : null;
    if (location === null) {
      const content = await readBody(response, options.limit, expectProgress);
      return { status, headers: response.headers, body: content, url, authenticated: !!credentials };
    }
    await response.body?.cancel();
    const next = URL.parse(location, url.href);
    if (!next || !/^https?:$/.test(next.protocol)) {
      throw new SourceError("it redirects to something that is not an http(s) URL");
    }
    next.username = next.password = "";
    if (next.origin !== url.origin) credentials = undefined;
    if (status === 303 && method !== "HEAD") [method, body] = ["GET", undefined];
    url = next;
  }
  throw new SourceError(`it redirects more than ${MOST_REDIRECTS} times`);
}

function authorization(credentials: Credentials): string {
  if (credentials.type === "basic") return basicAuthorization(credentials.username, credentials.password);
  if (/[^ -~]/.test(credentials.token)) {
    throw new SourceError("the token holds a character that is not printable ASCII");
  }
  return `Bearer ${credentials.token}`;
}

async function readBody(response: Response, limit: number, expectProgress: () => void): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  expectProgress();
  for await (const chunk of response.body ?? []) {
    expectProgress();
    size += chunk.length;
    if (size <= limit) chunks.push(chunk);
    else if (response.ok) throw largerThan(limit);
    else break;
  }
  return Buffer.concat(chunks);
}

function networkError(error: unknown): SourceError {
  let text = "";
  for (let link = error; link; link = link instanceof Error ? link.cause : undefined) {
    text += ` ${codeOf(link) ?? ""} ${messageOf(link).replace(/\w+:\/\/\S+/g, "")}`;
  }
  const [, cause = "the connection failed or broke off", transient = true] =
    NETWORK_CAUSES.find(([pattern]) => pattern.test(text)) ?? [];
  return new SourceError(cause, { transient });
}
