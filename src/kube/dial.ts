import { Buffer } from "node:buffer";
import { createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { checkServerIdentity, connect as connectTls, type ConnectionOptions } from "node:tls";
import { codeOf, messageOf } from "../common/errors.ts";
import { type Endpoint, hostOf, portOf } from "./access.ts";
import type { ClientCertificate } from "./credentials.ts";

/** Opens a socket to the API server, through its proxy if it has one. Aborting `signal` gives up. */
export async function dial(
  { url, proxy, ca, serverName, insecure }: Endpoint,
  offer: { certificate: ClientCertificate | undefined; protocols: string[] },
  signal: AbortSignal,
): Promise<Socket> {
  const sockets: Socket[] = [];
  async function ready(socket: Socket, event: string): Promise<Socket> {
    // Whoever uses the socket reports its errors; this keeps one that comes in between from being fatal.
    sockets.push(socket.on("error", () => {}));
    await once(socket, event, { signal });
    return socket;
  }
  function secure(socket: Socket, host: string, options: ConnectionOptions): Promise<Socket> {
    const identity: ConnectionOptions = {
      host,
      servername: isIP(host) ? undefined : host,
      checkServerIdentity: (_name, certificate) => checkServerIdentity(host, certificate),
    };
    return ready(connectTls({ socket, ...identity, ...options }), "secureConnect");
  }
  if (offer.certificate) checkKeyPair(offer.certificate);
  try {
    const first = proxy ?? url;
    let socket = await ready(connectTcp({ host: hostOf(first), port: portOf(first) }), "connect");
    socket.setNoDelay(true).setKeepAlive(true, 20_000);
    if (proxy?.protocol === "https:") socket = await secure(socket, hostOf(proxy), {});
    if (proxy) await (proxy.protocol.startsWith("socks") ? socksTunnel : httpTunnel)(socket, proxy, url, signal);
    if (url.protocol === "http:") return socket;
    const options = { ca, ...offer.certificate, rejectUnauthorized: !insecure, ALPNProtocols: offer.protocols };
    return await secure(socket, serverName ?? hostOf(url), options);
  } catch (error) {
    for (const socket of sockets.reverse()) socket.destroy();
    throw signal.aborted ? signal.reason : error;
  }
}

/** Left to the handshake, a bad pair gives an error that doesn't mention it. */
function checkKeyPair({ cert, key }: ClientCertificate): void {
  try {
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) throw new Error("they do not match");
  } catch (cause) {
    throw new Error(`the client certificate or its key is not usable (${messageOf(cause)})`, { cause });
  }
}

async function httpTunnel(socket: Socket, proxy: URL, server: URL, signal: AbortSignal): Promise<void> {
  const authority = `${server.hostname}:${portOf(server)}`;
  const login = Buffer.from(loginOf(proxy).join(":")).toString("base64");
  const authorization = proxy.username ? `Proxy-Authorization: Basic ${login}\r\n` : "";
  const request = Buffer.from(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${authorization}\r\n`);
  const reply = await ask(socket, request, (bytes) => bytes.includes("\r\n\r\n"), signal);
  const status = reply.toString("latin1").split("\r\n")[0]!.replace(/^HTTP\/1\.\d /, "");
  if (!/^2\d\d\b/.test(status)) throw new Error(`the proxy answered "${status.slice(0, 100)}"`);
}

/** RFC 1928, with RFC 1929 for a password. The proxy resolves the name. */
async function socksTunnel(socket: Socket, proxy: URL, server: URL, signal: AbortSignal): Promise<void> {
  function counted(text: string): number[] {
    return [Buffer.byteLength(text), ...Buffer.from(text)];
  }
  async function step(request: number[], length: (reply: Buffer) => number): Promise<number> {
    return (await ask(socket, Buffer.from(request), (reply) => reply.length >= length(reply), signal))[1]!;
  }
  let refusal = await step(proxy.username ? [5, 2, 0, 2] : [5, 1, 0], () => 2);
  if (refusal === 2) refusal = await step([1, ...loginOf(proxy).flatMap(counted)], () => 2);
  if (refusal !== 0) throw new Error("the proxy refused the login");
  const port = portOf(server);
  refusal = await step(
    [5, 1, 0, 3, ...counted(hostOf(server)), port >> 8, port & 255],
    (reply) => reply[1] ? 2 : 6 + (reply[3] === 1 ? 4 : reply[3] === 4 ? 16 : 1 + (reply[4] ?? 0)),
  );
  if (refusal !== 0) throw new Error(`the proxy answered with SOCKS error ${refusal}`);
}

function loginOf(proxy: URL): string[] {
  return [proxy.username, proxy.password].map(decodeURIComponent);
}

const LONGEST_PROXY_REPLY = 65_536;

function ask(socket: Socket, request: Buffer, whole: (reply: Buffer) => boolean, signal: AbortSignal): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let reply = Buffer.alloc(0);
    function onData(chunk: Buffer): void {
      reply = Buffer.concat([reply, chunk]);
      if (whole(reply) || reply.length > LONGEST_PROXY_REPLY) settle(true);
    }
    function onClose(): void {
      settle(false);
    }
    function settle(answered: boolean): void {
      socket.off("data", onData).off("close", onClose);
      signal.removeEventListener("abort", onClose);
      if (answered) resolve(reply);
      else reject(new Error("the proxy closed the connection"));
    }
    signal.addEventListener("abort", onClose);
    socket.on("data", onData).on("close", onClose).write(request);
  });
}

const NETWORK_PROBLEMS: Record<string, string> = {
  ECONNREFUSED: "connection refused",
  ECONNRESET: "the connection was reset",
  EPIPE: "the connection was closed",
  ETIMEDOUT: "the connection timed out",
  ENOTFOUND: "no such host",
  EAI_AGAIN: "the host name could not be looked up",
  EHOSTUNREACH: "no route to the host",
  ENETUNREACH: "the network is unreachable",
};

/** A socket's error, in words for the end of a sentence. */
export function describeNetworkError(error: unknown): string {
  const code = codeOf(error) ?? "";
  const message = messageOf(error).trim().replace(/\s+/g, " ") || code;
  if (/CERT|SIGNATURE|ISSUER/.test(code) && !code.includes("ALERT")) {
    return `its certificate is not trusted (${message})`;
  }
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/.test(code)) return "it does not speak TLS";
  return NETWORK_PROBLEMS[code] ?? message;
}
