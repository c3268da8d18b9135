import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterTest } from "../support/cleanup.ts";

/** A server on loopback. `reply` gives `[status, body, headers]`, or nothing if it answers by itself or never. */
export async function useServer(reply = () => [200, {}]) {
  const api = { requests: [], reply };
  const server = createServer(async (request, response) => {
    const seen = { method: request.method, url: request.url, headers: request.headers, body: await text(request) };
    api.requests.push(seen);
    const [status, body = "", headers] = api.reply(seen, response) ?? [];
    if (status) response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  api.url = `http://127.0.0.1:${server.address().port}`;
  api.lines = () => api.requests.map(({ method, url }) => `${method} ${url}`);
  api.stop = () => (server.closeAllConnections(), new Promise((resolve) => server.close(resolve)));
  afterTest(api.stop);
  return api;
}
