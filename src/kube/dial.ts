import { createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { connect as connectTls, type ConnectionOptions, type TLSSocket } from "node:tls";
import { codeOf, messageOf } from "../common/errors.ts";
import { type Endpoint, hostOf, portOf } from "./access.ts";
import { certificatesIn, systemAuthorities } from "./authorities.ts";
import type { ClientCertificate } from "./credentials.ts";
import { type Trust, trustIn, UNTRUSTED } from "./trust.ts";
import { tunnel } from "./tunnel.ts";

const INSECURE: Trust = { options: { rejectUnauthorized: false } };

/** Opens a socket to a server, through its proxy if it has one. Aborting `signal` gives up. */
export async function dial(
  endpoint: Endpoint,
  offer: { certificate?: ClientCertificate; protocols: string[] },
  signal: AbortSignal,
): Promise<Socket> {
  const { url, proxy, ca, serverName, insecure } = endpoint;
  const sockets: Socket[] = [];
  async function ready(socket: Socket, event: string): Promise<Socket> {
    // Whoever uses the socket reports its errors; this keeps one that comes in between from being fatal.
    sockets.push(socket.on("error", () => {}));
    await once(socket, event, { signal });
    return socket;
  }
  async function secure(socket: Socket, host: string, trust: Trust, options: ConnectionOptions = {}): Promise<Socket> {
    const names = { host, servername: isIP(host) ? undefined : host };
    // Said outright, since NODE_TLS_REJECT_UNAUTHORIZED would change the default.
    const settings = { socket, ...names, rejectUnauthorized: true, ...trust.options, ...options };
    const secured = await ready(connectTls(settings), "secureConnect");
    trust.verify?.(secured as TLSSocket);
    return secured;
  }
  if (offer.certificate) checkKeyPair(offer.certificate);
  const [host, named] = [serverName ?? hostOf(url), certificatesIn(ca ?? "")];
  // As for kubectl, the server's authority may vouch for its proxy too.
  const proxyTrust = proxy?.protocol === "https:" &&
    await trustIn([...named, ...systemAuthorities()], hostOf(proxy));
  const trust = url.protocol === "https:" &&
    (insecure ? INSECURE : await trustIn(ca === undefined ? systemAuthorities() : named, host));
  if (trust && trust.verify && offer.certificate) await checkAnonymously(endpoint, offer.protocols, signal);
  try {
    const first = proxy ?? url;
    let socket = await ready(connectTcp({ host: hostOf(first), port: portOf(first) }), "connect");
    socket.setNoDelay(true).setKeepAlive(true, 20_000);
    if (proxyTrust) socket = await secure(socket, hostOf(first), proxyTrust);
    if (proxy) await tunnel(socket, proxy, url, signal);
    return trust ? await secure(socket, host, trust, { ...offer.certificate, ALPNProtocols: offer.protocols }) : socket;
  } catch (error) {
    for (const socket of sockets.reverse()) socket.destroy();
    throw signal.aborted ? signal.reason : error;
  }
}

/** A pin that is checked after the handshake would let the wrong server see the client's certificate. */
async function checkAnonymously(endpoint: Endpoint, protocols: string[], signal: AbortSignal): Promise<void> {
  try {
    (await dial(endpoint, { protocols }, signal)).destroy();
  } catch (error) {
    // The right server may refuse a handshake without a certificate.
    if (codeOf(error) === UNTRUSTED) throw error;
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
  if (/CERT|SIGNATURE|ISSUER|INVALID_(?:CA|PURPOSE)/.test(code) && !code.includes("ALERT")) {
    return `its certificate is not trusted (${message})`;
  }
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/.test(code)) return "it does not speak TLS";
  return NETWORK_PROBLEMS[code] ?? message;
}
