import { on } from "node:events";
import type { Socket } from "node:net";
import { messageOf } from "../common/errors.ts";
import { hostOf, portOf } from "./access.ts";
import { basicAuthorization } from "./credentials.ts";

const LONGEST_PROXY_REPLY = 65_536;

/** Asks the proxy at the other end of `socket` to connect it to `server`. The proxy resolves the server's name. */
export async function tunnel(socket: Socket, proxy: URL, server: URL, signal: AbortSignal): Promise<void> {
  const giveUp = () => socket.destroy();
  signal.addEventListener("abort", giveUp);
  try {
    await (proxy.protocol.startsWith("socks") ? socksTunnel : httpTunnel)(socket, proxy, server);
  } finally {
    signal.removeEventListener("abort", giveUp);
  }
}

async function httpTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const authority = `${server.hostname}:${portOf(server)}`;
  const login = proxyLoginOf(proxy);
  const authorization = login ? `Proxy-Authorization: ${login}\r\n` : "";
  socket.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${authorization}\r\n`);
  let reply = "";
  for await (const [chunk] of on(socket, "data", { close: ["close"] })) {
    reply += chunk.toString("latin1");
    if (!reply.includes("\r\n\r\n") && reply.length <= LONGEST_PROXY_REPLY) continue;
    const status = reply.split("\r\n")[0]!.replace(/^HTTP\/1\.\d /, "");
    if (/^2\d\d\b/.test(status)) return;
    throw new Error(`the proxy answered "${status.slice(0, 100)}"`);
  }
  throw new Error("the proxy closed the connection");
}

async function socksTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const { SocksClient } = await import("socks");
  // The library would wait for a close that has already happened.
  if (socket.destroyed) throw new Error("the proxy closed the connection");
  const [userId, password] = loginOf(proxy);
  await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), userId, password },
    destination: { host: hostOf(server), port: portOf(server) },
  }).catch((error) => {
    // The library's error holds the password, so it is not kept as the cause.
    throw new Error(`the SOCKS handshake failed (${messageOf(error)})`);
  });
}

/** The value of the Proxy-Authorization header. */
export function proxyLoginOf(proxy: URL): string | undefined {
  return proxy.username ? basicAuthorization(...loginOf(proxy)) : undefined;
}

function loginOf({ username, password }: URL): [string, string] {
  return [decodeURIComponent(username), decodeURIComponent(password)];
}
