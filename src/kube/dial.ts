import { createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { checkServerIdentity, connect as connectTls, type ConnectionOptions } from "node:tls";
import { codeOf, messageOf } from "../common/errors.ts";
import { type Endpoint, hostOf, portOf } from "./access.ts";
import type { ClientCertificate } from "./credentials.ts";
import { tunnel } from "./tunnel.ts";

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
    if (proxy) await tunnel(socket, proxy, url, signal);
    if (url.protocol === "http:") return socket;
    const options = { ca, ...offer.certificate, rejectUnauthorized: !insecure, ALPNProtocols: offer.protocols };
    return await secure(socket, serverName ?? hostOf(url), options);
  } catch (error) {
    for (const socket of sockets.reverse()) socket.destroy();
    throw signal.aborted ? signal.reason : error;
  }
}

/** Checked first, because the TLS handshake's error for a bad pair doesn't mention the certificate. */
function checkKeyPair({ cert, key }: ClientCertificate): void {
  try {
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) throw new Error("they do not match");
  } catch (cause) {
    throw new Error(`the client certificate or its key is not usable (${messageOf(cause)})`, { cause });
  }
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
