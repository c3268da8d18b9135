// Requests to any server but Kubernetes's, with its trust and its proxies. `fetch` has other rules for both in each
// runtime, and can't give a body as it was sent.
import { once } from "node:events";
import { Agent, type ClientRequestArgs, type IncomingMessage, request as startRequest } from "node:http";
import type { Socket } from "node:net";
import process from "node:process";
import { codeOf, UserError } from "../common/errors.ts";
import { VERSION } from "../common/version.ts";
import type { Environment } from "./access.ts";
import { dial } from "./dial.ts";
import { proxyFromEnvironment } from "./proxy-settings.ts";
import { proxyLoginOf } from "./tunnel.ts";

const MOST_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const LONGEST_HEAD = 256 * 1024;

export interface WebRequest {
  signal: AbortSignal;
  method?: string;
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** Sent only until a redirect leaves the URL's origin. */
  authorization?: string;
  /** Gives a redirect as the reply, for a body that holds a secret. */
  staysPut?: boolean;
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
    const wasStale = sent.reusedSocket && codeOf(error) === "ECONNRESET" && method !== "POST";
    if (wasStale) return await exchange(url, request);
    throw error;
  }
}
