import { Buffer } from "node:buffer";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { type Answer, INTERNAL_ERROR, jsonAnswer } from "./answer.ts";
import type { Handler } from "./application.ts";
import { callerOf } from "./callers/caller.ts";
import { formatAddress, type ListenAddress, listenOn } from "../common/listen.ts";
import { PROBES } from "./probes.ts";
import type { Routed } from "./routes.ts";

export interface OperationsOptions extends Routed {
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
  const answer = answererOf(options);
  const server = createServer((request, response) => {
    response.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff");
    answer(request, response).catch((error: unknown) => {
      log.error("Cannot answer a request", { path: request.url, error: messageOf(error) });
      response.destroy();
    });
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

function answererOf(options: OperationsOptions): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  const { log } = options;
  let handler: Promise<Handler> | undefined;
  return async (request, response) => {
    const { method, url: target = "" } = request;
    if (method !== "GET" && method !== "HEAD") {
      const error = "These routes are read-only: use GET or HEAD";
      return send(response.setHeader("allow", "GET, HEAD"), jsonAnswer(405, { error }));
    }
    const path = target.replace(/\?.*/, "");
    if (!isValidPath(path)) return send(response, jsonAnswer(400, { error: "The path is malformed" }));
    const probe = PROBES.get(path);
    if (probe) {
      try {
        return send(response, await probe(options));
      } catch (error) {
        log.error("Cannot answer a request", { path, error: messageOf(error) });
        return send(response, INTERNAL_ERROR);
      }
    }
    // oak costs megabytes, and most runtimes are only ever probed and scraped.
    handler ??= import("./application.ts").then(({ createHandler }) => createHandler(options, log));
    const result = await (await handler)(target, callerOf(request, options));
    write(response, result.status, Object.fromEntries(result.headers), new Uint8Array(await result.arrayBuffer()));
  };
}

function isValidPath(path: string): boolean {
  try {
    return decodeURI(path).startsWith("/");
  } catch {
    return false;
  }
}

function send(response: ServerResponse, { status, contentType, text }: Answer): void {
  write(response, status, { "content-type": contentType }, Buffer.from(text));
}

function write(response: ServerResponse, status: number, headers: Record<string, string>, body: Uint8Array): void {
  response.writeHead(status, { ...headers, "content-length": body.length });
  response.end(response.req.method === "HEAD" ? undefined : body);
}
