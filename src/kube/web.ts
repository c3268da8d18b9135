// Requests to any server but Kubernetes's, with its trust and its proxies. `fetch` has other rules for both in each
// runtime, and can't give a body as it was sent.
import { once } from "node:events";
import { Agent, type ClientRequestArgs, type IncomingMessage, request as startRequest } from "node:http";
import type { Socket } from "node:net";
import process from "node:process";
import { codeOf, messageOf, UserError } from "../common/errors.ts";
import { VERSION } from "../common/version.ts";
import type { Environment } from "./access.ts";
import { dial } from "./dial.ts";
import { proxyFromEnvironment } from "./proxy-settings.ts";
import { proxyLoginOf } from "./tunnel.ts";

const MOST_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const LONGEST_HEAD = 256 * 1024;

const UNTRUSTED = "the server's TLS certificate is not trusted, has expired or is another host's";
const NETWORK_CAUSES: [pattern: RegExp, cause: string, transient: boolean][] = [
  [/^ECONNREFUSED/, "the connection was refused", true],
  [/^(?:ENOTFOUND|EAI_AGAIN)/, "the host name could not be resolved", true],
  [/^ the proxy answered "40[37]/, "the proxy refused the request or its credentials", false],
  [/^ the (?:proxy|SOCKS)/, "the proxy did not connect to the server", true],
  [/certificate|CERT_|_CERT\b|^INVALID_(?:CA|PURPOSE)/i, UNTRUSTED, false],
  [/ERR_SSL|^EPROTO|corrupt message/i, "the server does not speak TLS", false],
  [/^ETIMEDOUT/, "the connection timed out", true],
];

export interface WebRequest {
  signal: AbortSignal;
  method?: string;
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** Sent only until a redirect leaves the URL's origin. */
  authorization?: string;
  /** Gives a redirect as the reply, for a body that holds a secret. */
  staysPut?: boolean;
  /** Refuses a redirect to another scheme, host or port. */
  staysOnOrigin?: boolean;
  /** Where proxy settings come from: the process's environment unless given. */
  env?: Environment;
  onRedirect?(): void;
}

export interface WebReply {
  /** Its body is not decoded. Read it or destroy it. */
  response: IncomingMessage;
  /** Where the redirects ended. */
  url: URL;
  /** Whether the last request carried the authorization. */
  authenticated: boolean;
}

interface Route extends ClientRequestArgs {
  /** The same for requests that may share a connection. */
  route: string;
  open(): Promise<Socket>;
}

// Shorter than servers' idle limits, so that a request seldom races with the server closing the socket.
const agent = Object.assign(new Agent({ keepAlive: true, timeout: 4000 }), {
  getName: ({ route }: Route) => route,
  createConnection({ open }: Route, done: (error: unknown, socket?: Socket) => void) {
    open().then((socket) => done(null, socket), done);
  },
});

export async function openUrl(url: URL, request: WebRequest): Promise<WebReply> {
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const response = await exchange(url, request);
    const { statusCode = 0, headers: { location } } = response;
    if (!REDIRECTS.includes(statusCode) || location === undefined || request.staysPut) {
      return { response, url, authenticated: !!request.authorization };
    }
    response.destroy();
    request.onRedirect?.();
    const next = URL.parse(location, url.href);
    if (!next || !/^https?:$/.test(next.protocol)) {
      throw new UserError("it redirects to something that is not an http(s) URL");
    }
    if (request.staysOnOrigin && next.origin !== url.origin) throw new UserError("it redirects to another server");
    next.username = next.password = "";
    if (next.origin !== url.origin) request = { ...request, authorization: undefined };
    if (statusCode === 303 && request.method !== "HEAD") request = { ...request, method: "GET", body: undefined };
    url = next;
  }
  throw new UserError(`it redirects more than ${MOST_REDIRECTS} times`);
}

async function exchange(url: URL, request: WebRequest): Promise<IncomingMessage> {
  const { method = "GET", body, authorization, signal, env = process.env } = request;
  signal.throwIfAborted();
  const proxy = proxyFromEnvironment(url, env);
  // Proxies often allow CONNECT only to port 443, so plain HTTP is handed to them whole.
  const forwarder = url.protocol === "http:" && proxy?.protocol.startsWith("http") ? proxy : undefined;
  const proxyLogin = forwarder && proxyLoginOf(forwarder);
  const options: Route = {
    agent,
    route: `${url.origin} ${proxy ?? ""}`,
    open: () => dial(forwarder ? { url: forwarder } : { url, proxy }, { protocols: ["http/1.1"] }, signal),
    method,
    path: (forwarder ? url.origin : "") + url.pathname + url.search,
    headers: {
      "host": url.host,
      "user-agent": `ork/${VERSION}`,
      "accept": "*/*",
      ...request.headers,
      ...authorization && { authorization },
      ...proxyLogin && { "proxy-authorization": proxyLogin },
      ...body && { "content-length": body.length },
    },
    maxHeaderSize: LONGEST_HEAD,
    signal,
  };
  // An error after the reply's head reaches whoever reads its body.
  const sent = startRequest(options).on("error", () => {});
  try {
    return (await once(sent.end(body), "response"))[0];
  } catch (error) {
    signal.throwIfAborted();
    const wasStale = sent.reusedSocket && codeOf(error) === "ECONNRESET" && method !== "POST" && method !== "PATCH";
    if (wasStale) return await exchange(url, request);
    throw error;
  }
}

/** Why a request failed, in words that repeat nothing of the URL or of what a server said. */
export function explainFailure(error: unknown): { cause: string; transient: boolean } {
  const text = `${codeOf(error) ?? ""} ${messageOf(error)}`;
  const [, cause = "the connection failed or broke off", transient = true] =
    NETWORK_CAUSES.find(([pattern]) => pattern.test(text)) ?? [];
  return { cause, transient };
}
