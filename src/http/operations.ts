import { Buffer } from "node:buffer";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { messageOf } from "../common/errors.ts";
import { formatAddress, type ListenAddress, listenOn } from "../common/listen.ts";
import type { Logger } from "../common/logger.ts";
import { type Answer, jsonAnswer } from "./answer.ts";
import { callerOf } from "./callers/caller.ts";
import { type Probed, PROBES } from "./probes.ts";
import type { Router } from "./router.ts";

const HEADERS = { "cache-control": "no-store", "x-content-type-options": "nosniff" };

export interface OperationsOptions extends Probed {
  listen: ListenAddress;
  log: Logger;
  /** Callers on loopback need a token too. */
  requireToken?: boolean;
}

export interface OperationsServer {
  readonly url: string;
  close(): Promise<void>;
}

/** Serves the read-only routes. The socket is ours, because oak's own server reports neither its port nor a failure. */
export async function serveOperations(options: OperationsOptions): Promise<OperationsServer> {
  const { log } = options;
  let router: Promise<Router> | undefined;

  async function answer(request: IncomingMessage, target: string, path: string): Promise<Answer> {
    if (request.method !== "GET" && request.method !== "HEAD") {
      return jsonAnswer(405, { error: "These routes are read-only: use GET or HEAD" }, { allow: "GET, HEAD" });
    }
    if (!isValidPath(path)) return jsonAnswer(400, { error: "The path is malformed" });
    const caller = callerOf(request, options);
    const probe = PROBES.get(path);
    if (probe) return await probe(options, caller);
    // oak costs megabytes, and most runtimes are only ever probed and scraped.
    router ??= import("./router.ts").then(({ createRouter }) => createRouter(options));
    return await (await router)(target, caller);
  }

  const server = createServer(async (request, response) => {
    const target = request.url ?? "";
    const path = target.replace(/\?.*/, "");
    try {
      send(response, await answer(request, target, path));
    } catch (error) {
      log.error("Cannot answer a request", { path, error: messageOf(error) });
      if (response.headersSent) response.destroy();
      else send(response, jsonAnswer(500, { error: "Internal error: the log has the cause" }));
    }
  });
  const address = await listenOn(server, options.listen);
  server.on("error", (error) => log.error("Cannot accept a connection", { error: messageOf(error) }));
  return {
    url: `http://${formatAddress(address)}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function isValidPath(path: string): boolean {
  try {
    return decodeURI(path).startsWith("/");
  } catch {
    return false;
  }
}

function send(response: ServerResponse, { status, contentType, text, headers }: Answer): void {
  const body = Buffer.from(text);
  response.writeHead(status, { ...HEADERS, ...headers, "content-type": contentType, "content-length": body.length });
  response.end(response.req.method === "HEAD" ? undefined : body);
}
