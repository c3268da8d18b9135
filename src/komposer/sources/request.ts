// One HTTP exchange with a source. No error repeats a URL or a server's words, since either may hold a token.
import { Buffer } from "node:buffer";
import { type IncomingHttpHeaders, type IncomingMessage, STATUS_CODES } from "node:http";
import process from "node:process";
import { promisify } from "node:util";
import { brotliDecompress, unzip } from "node:zlib";
import { systemClock } from "../../common/clock.ts";
import { formatDuration, parseDuration } from "../../common/duration.ts";
import { codeOf, UserError } from "../../common/errors.ts";
import { MIB } from "../../common/numbers.ts";
import { quote } from "../../katalog/diagnostics.ts";
import type { Environment } from "../../kube/access.ts";
import { basicAuthorization } from "../../kube/credentials.ts";
import { isExposed, PLAIN_HTTP } from "../../kube/proxy-settings.ts";
import { explainFailure, openUrl, type WebRequest } from "../../kube/web.ts";
import { type Credentials, largerThan, SourceError } from "./download.ts";
import { hasDigest } from "./oci/manifest.ts";

const DEFAULT_TIMEOUT = "15s";

export interface RequestOptions extends Omit<WebRequest, "authorization" | "onRedirect"> {
  /** The most bytes of body to accept, counted after decompression. */
  limit: number;
  /** Sent only until a redirect leaves the URL's origin. */
  credentials?: Credentials;
  /** What the body should have. Servers call a gzip file "gzip-encoded", so one that has it is not decoded. */
  digest?: string;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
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
    // Nothing reports the progress of an upload, so each MiB of it gets the time again.
    const ms = timeout * (1 + Math.floor((options.body?.length ?? 0) / MIB));
    cancel = systemClock.after(ms, () => ended.abort());
  }
  try {
    const signal = AbortSignal.any([options.signal, ended.signal]);
    return await exchange(new URL(url), { ...options, signal }, expectProgress);
  } catch (error) {
    options.signal.throwIfAborted();
    if (error instanceof UserError) throw error instanceof SourceError ? error : new SourceError(error.message);
    if (!ended.signal.aborted) throw networkError(error);
    throw new SourceError(`the download stalled: nothing arrived for ${formatDuration(timeout)}`, { transient: true });
  } finally {
    cancel?.();
  }
}

/** Throws unless credentials may be sent there. */
export function requirePrivacy(url: URL): void {
  if (isExposed(url)) throw new SourceError(PLAIN_HTTP);
}

export function statusError({ status, authenticated }: Pick<Reply, "status" | "authenticated">): SourceError {
  const answer = `the server answered ${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();
  if (status === 401 || status === 403) {
    return new SourceError(`${answer}: ${authenticated ? "it refused the credentials" : "it was sent no credentials"}`);
  }
  return new SourceError(answer, { transient: status >= 500 || status === 408 || status === 429 });
}

async function exchange(url: URL, options: RequestOptions, expectProgress: () => void): Promise<Reply> {
  const { credentials, limit, digest } = options;
  if (credentials && !(credentials.type === "bearer" && credentials.isPublic)) requirePrivacy(url);
  expectProgress();
  const { response, ...rest } = await openUrl(url, {
    ...options,
    headers: { ...!digest && { "accept-encoding": "gzip" }, ...options.headers },
    authorization: credentials && authorization(credentials),
    onRedirect: expectProgress,
  });
  const { statusCode: status = 0, headers } = response;
  const sent = await readBody(response, limit, expectProgress);
  const decoding = digest && hasDigest(sent, digest) ? sent : decode(sent, headers["content-encoding"], limit);
  // A refusal's status says enough, if its body can't be read.
  const body = status < 300 ? await decoding : await Promise.resolve(decoding).catch(() => sent);
  return { ...rest, status, headers, body };
}

/** Helm ignores the header, so servers get away with one that is wrong or names no compression. */
async function decode(sent: Buffer, encoding = "", limit: number): Promise<Buffer> {
  const isZipped = /gzip/i.test(encoding) ? sent[0] === 0x1f && sent[1] === 0x8b : /^deflate$/i.test(encoding);
  if (sent.length === 0 || (!isZipped && !/^br$/i.test(encoding))) return sent;
  try {
    return await (isZipped ? promisify(unzip) : promisify(brotliDecompress))(sent, { maxOutputLength: limit });
  } catch (error) {
    if (codeOf(error) === "ERR_BUFFER_TOO_LARGE") throw largerThan(limit);
    throw new SourceError("its compressed content is damaged or cut short", { transient: true });
  }
}

function authorization(credentials: Credentials): string {
  if (credentials.type === "basic") return basicAuthorization(credentials.username, credentials.password);
  if (/[^ -~]/.test(credentials.token)) {
    throw new SourceError("the token holds a character that is not printable ASCII");
  }
  return `Bearer ${credentials.token}`;
}

async function readBody(response: IncomingMessage, limit: number, expectProgress: () => void): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  expectProgress();
  for await (const chunk of response) {
    expectProgress();
    size += chunk.length;
    if (size <= limit) chunks.push(chunk);
    else if (response.statusCode! < 300) throw largerThan(limit);
    else break;
  }
  return Buffer.concat(chunks);
}

function networkError(error: unknown): SourceError {
  const { cause, transient } = explainFailure(error);
  return new SourceError(cause, { transient });
}
