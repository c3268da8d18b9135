import { Buffer } from "node:buffer";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, relative } from "node:path";
import process from "node:process";
import { ork } from "../cli/ork.ts";
import { afterTest } from "../support/cleanup.ts";

export const PASSWORD = "s3cret pa$$:word";
export const ENCODED = Buffer.from(`reader:${PASSWORD}`).toString("base64");
export const BASIC_AUTH = { type: "basic", usernameFromEnv: "SOURCE_USER", passwordFromEnv: "SOURCE_PASSWORD" };
export const PATH = [process.env.ORK_ASSETS, process.env.PATH].filter(Boolean).join(delimiter);
const NO_GIT_CONFIG = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };

/** A file is its text, or `{ link }`. */
export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    if (typeof content === "object") symlinkSync(content.link, join(folder, name));
    else writeFileSync(join(folder, name), content);
  }
  return folder;
}

export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "ork-sources-"));
  afterTest(() => rmSync(folder, { recursive: true, force: true }));
  return writeFiles(folder, files);
}

export function filesIn(folder) {
  return Object.fromEntries(
    readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => !entry.isDirectory())
      .map((entry) => join(entry.parentPath, entry.name))
      .map((path) => [relative(folder, path), readFileSync(path, "utf8")]),
  );
}

export async function serve(handle) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ url: request.url, authorization: request.headers.authorization });
    handle(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  function stop() {
    server.close();
    server.closeAllConnections();
  }
  afterTest(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, stop };
}

export function withPassword(handle, accepted = `Basic ${ENCODED}`) {
  return (request, response) => {
    if (request.headers.authorization === accepted) return handle(request, response);
    response.writeHead(401, { "www-authenticate": 'Basic realm="test"' }).end();
  };
}

/** A repository, and a handler that serves it as `/repo.git` through `git http-backend`. */
export function gitRepository(files, objectFormat = "sha1") {
  const root = folderWith();
  const path = join(root, "repo.git");
  const env = { ...process.env, ...NO_GIT_CONFIG };
  mkdirSync(path);

  function git(...args) {
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    return execFileSync("git", [...identity, ...args], { cwd: path, env, encoding: "utf8", stdio: "pipe" }).trim();
  }
  function commit(changes) {
    writeFiles(path, changes);
    git("add", "--all");
    git("commit", "--message=Change");
    return git("rev-parse", "HEAD");
  }
  function handle(request, response) {
    const [name, query = ""] = request.url.split("?");
    const backend = spawn("git", ["http-backend"], {
      env: {
        ...env,
        GIT_PROJECT_ROOT: root,
        GIT_HTTP_EXPORT_ALL: "1",
        GIT_PROTOCOL: request.headers["git-protocol"] ?? "",
        PATH_INFO: name,
        QUERY_STRING: query,
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers["content-type"] ?? "",
        HTTP_CONTENT_ENCODING: request.headers["content-encoding"] ?? "",
      },
      stdio: ["pipe", "pipe", "ignore"],
    });
    request.pipe(backend.stdin.on("error", () => {}));
    const chunks = [];
    backend.stdout.on("data", (chunk) => chunks.push(chunk));
    backend.on("close", () => {
      const output = Buffer.concat(chunks);
      const end = output.indexOf("\r\n\r\n");
      const { Status = "200", ...headers } = Object.fromEntries(
        output.subarray(0, end).toString().split("\r\n").map((line) => line.split(": ")),
      );
      response.writeHead(parseInt(Status), headers).end(output.subarray(end + 4));
    });
  }

  git("init", "--initial-branch=main", `--object-format=${objectFormat}`);
  return { path, git, commit, handle, first: commit(files) };
}

export function katalogText(name, workers) {
  return `apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: ${name} }
spec:
  crds:
    - name: ${name}
      crdFile: crds/${name}.yaml
      workers: ${workers}
`;
}

export function crdText(name) {
  const kind = name[0].toUpperCase() + name.slice(1);
  return JSON.stringify({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${name}s.example.com` },
    spec: {
      group: "example.com",
      scope: "Namespaced",
      names: { kind, plural: `${name}s` },
      versions: [{
        name: "v1",
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { "type": "object", "x-kubernetes-preserve-unknown-fields": true } },
      }],
    },
  });
}

/** A folder with a Komposer, and the real CLI with a home and a cache of its own. */
export function project(imports, files = {}) {
  const komposer = { apiVersion: "orkestra.orkspace.io/v1", kind: "Komposer", metadata: { name: "platform" }, imports };
  const folder = folderWith({ "komposer.yaml": JSON.stringify(komposer, null, 2), ...files });
  const cache = folderWith();
  const base = { ...NO_GIT_CONFIG, PATH, ORK_CACHE_DIR: cache, SOURCE_USER: "reader", SOURCE_PASSWORD: PASSWORD };
  function run(args, env = {}) {
    return ork([...args, "--file", "komposer.yaml"], { cwd: folder, env: { ...base, NO_COLOR: "1", ...env } });
  }
  return { folder, cache, run };
}

export function holdsPassword(...values) {
  return [PASSWORD, ENCODED].some((secret) => JSON.stringify(values).includes(secret));
}
