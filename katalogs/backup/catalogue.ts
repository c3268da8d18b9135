// A catalogue to try the operator with. It listens on loopback and keeps its entries in memory.
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import process from "node:process";
import { json } from "node:stream/consumers";

const entries = new Map<string, unknown>();

async function answer(request: IncomingMessage): Promise<[status: number, body?: unknown]> {
  if (request.method === "GET" && request.url === "/backups") return [200, [...entries.values()]];
  const id = /^\/backups\/([\w-]+)$/.exec(request.url ?? "")?.[1];
  if (!id) return [404];
  if (request.method === "PUT") entries.set(id, await json(request));
  if (!entries.has(id)) return [404];
  const entry = entries.get(id);
  if (request.method === "DELETE") entries.delete(id);
  return [200, entry];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch(() => [400, { error: "The body must be JSON" }] as const);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});

server.listen(Number(process.argv[2] ?? 8091), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/backups`);
});
