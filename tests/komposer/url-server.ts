import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ork } from "../cli/ork.ts";
import { afterTest } from "../support/cleanup.ts";

/** Serves `routes` on loopback: by path, a text or a handler. They may be changed later. */
export async function serve(routes) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ url: request.url, authorization: request.headers.authorization });
    const route = routes[decodeURI(request.url.split("?")[0])];
    if (typeof route === "function") route(request, response);
    else response.writeHead(route === undefined ? 404 : 200).end(route);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  function stop() {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  }
  afterTest(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, routes, requests, stop };
}

export function answer(status, headers = {}, body = "") {
  return (_, response) => response.writeHead(status, headers).end(body);
}

export function guarded(authorization, text) {
  return (request, response) =>
    answer(request.headers.authorization === authorization ? 200 : 401, {}, text)(request, response);
}

/** A folder with its own cache, in which to run `ork`. */
export function workspace(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "ork-url-"));
  afterTest(() => rmSync(folder, { recursive: true, force: true }));
  const cache = join(folder, "cache");
  const write = (name, text) => writeFileSync(join(folder, name), text);
  const read = (name) => readFileSync(join(folder, name), "utf8");
  for (const [name, text] of Object.entries(files)) write(name, text);
  return {
    folder,
    cache,
    write,
    read,
    run: (args, env = {}) => ork(args, { cwd: folder, env: { ORK_CACHE_DIR: cache, NO_PROXY: "127.0.0.1", ...env } }),
    /** The names and content of every file. */
    everything: () =>
      readdirSync(folder, { recursive: true })
        .map((name) => name + (statSync(join(folder, name)).isFile() ? read(name) : "")).join("\n"),
  };
}

export function katalog(name, fields = {}) {
  const apiTypes = { group: "demo.example.com", version: "v1", kind: name.toUpperCase(), plural: `${name}s` };
  const operatorBox = { onCreate: { configMaps: [{ data: { name } }] } };
  return document("Katalog", { spec: { crds: [{ name, apiTypes, operatorBox, ...fields }] } });
}

export function komposer(...files) {
  return document("Komposer", { imports: { files } });
}

function document(kind, fields) {
  return JSON.stringify(
    { apiVersion: "orkestra.orkspace.io/v1", kind, metadata: { name: "demo" }, ...fields },
    null,
    1,
  );
}

/** The entries that a successful `ork compose -o json` printed. */
export function entriesOf({ code, stdout, stderr }) {
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout).spec.crds;
}

/** The messages of a failed run, which must have printed no result. */
export function errorsOf({ code, stdout, stderr }) {
  assert.deepEqual({ code, stdout }, { code: 1, stdout: "" }, stderr);
  return [...stderr.matchAll(/^(?:\S+ )?error: (?!Found \d)(.*)/gm)].map(([, message]) => message);
}
