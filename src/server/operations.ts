import type { Application } from "@oakserver/oak";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { formatAddress, type ListenAddress, listenOn } from "./listen.ts";
import { importOak } from "./oak.ts";
import { addRoutes, reply, replyNoRoute, type Routed } from "./routes.ts";

/** oak's npm build names undici's Request, and takes the standard one. */
type OakRequest = Request & Parameters<Application["handle"]>[0];

export interface OperationsOptions extends Routed {
  listen: ListenAddress;
  log: Logger;
}

export interface OperationsServer {
  readonly url: string;
  close(): Promise<void>;
}

/** Serves the read-only routes. The socket is ours, because oak's own server reports neither its port nor a failure. */
export async function serveOperations(options: OperationsOptions): Promise<OperationsServer> {
  const { log } = options;
  const application = await createApplication(options);
  const server = createServer((request, response) => {
    response.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff");
    answer(application, request, response).catch((error: unknown) => {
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

async function createApplication({ log, ...routed }: OperationsOptions): Promise<Application> {
  const oak = await importOak();
  const router = new oak.Router();
  addRoutes(router, routed);
  const application = new oak.Application({ logErrors: false, contextState: "empty" });
  application.use(async (context, next) => {
    try {
      await next();
    } catch (error) {
      log.error("Cannot answer a request", { path: context.request.url.pathname, error: messageOf(error) });
      reply(context, 500, { error: "Internal error: the log has the cause" });
    }
  });
  application.use(router.routes());
  application.use(replyNoRoute);
  return application;
}

async function answer(application: Application, request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.method !== "GET" && request.method !== "HEAD") {
    return refuse(response.setHeader("allow", "GET, HEAD"), 405, "These routes are read-only: use GET or HEAD");
  }
  if (!isValidPath(request.url ?? "")) return refuse(response, 400, "The path is malformed");
  // No route depends on the client's Host or other headers, so none are passed on.
  const result = await application.handle(new Request(`http://orkestra${request.url}`) as OakRequest);
  if (!result) throw new Error("The route gave no response");
  const body = new Uint8Array(await result.arrayBuffer());
  response.writeHead(result.status, { ...Object.fromEntries(result.headers), "content-length": body.length });
  response.end(request.method === "HEAD" ? undefined : body);
}

function isValidPath(target: string): boolean {
  try {
    return decodeURI(target.replace(/\?.*/, "")).startsWith("/");
  } catch {
    return false;
  }
}

function refuse(response: ServerResponse, status: number, error: string): void {
  response.writeHead(status, { "content-type": "application/json; charset=utf-8" });
  response.end(`${JSON.stringify({ error }, undefined, 2)}\n`);
}
