// Tells who is asking, from the socket and the headers.
import type { IncomingMessage } from "node:http";
import { isLoopback } from "../../common/loopback.ts";

export type Caller = { kind: "local" } | { kind: "bearer"; token: string } | { kind: "anonymous" };

/** A request with one of these came through a proxy, and so is not local. Their values are never trusted. */
const PROXY_HEADER = /^(forwarded|via|x-real-ip|x-forwarded-.*|x-envoy-.*|l5d-.*)$/;
/** A browser on this machine reaches loopback by these too. */
const EVERY_INTERFACE = ["0.0.0.0", "[::]"];

export function callerOf(request: IncomingMessage, { requireToken = false } = {}): Caller {
  if (!requireToken && isLocal(request)) return { kind: "local" };
  const token = /^bearer +([!-~]+)$/i.exec(request.headers.authorization ?? "")?.[1];
  return token ? { kind: "bearer", token } : { kind: "anonymous" };
}

function isLocal({ socket: { remoteAddress = "", localAddress = "" }, headers }: IncomingMessage): boolean {
  // Against DNS rebinding: a page whose name has been pointed at loopback still sends that name.
  const host = (headers.host ?? "").replace(/:\d+$/, "");
  // A mesh's sidecar connects from loopback, but to the pod's address.
  return isLoopback(remoteAddress) && isLoopback(localAddress) &&
    (isLoopback(host) || EVERY_INTERFACE.includes(host)) &&
    !Object.keys(headers).some((name) => PROXY_HEADER.test(name));
}
