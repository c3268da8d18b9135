// Servers and programs with quirks that Helm and Git put up with.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";
import { describe, it } from "node:test";
import { promisify } from "node:util";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { releasesIn } from "../../src/komposer/sources/helm-index/releases.ts";
import { ociChart, packagedChart, repositoryChart } from "../../src/komposer/sources/helm-packages.ts";
import { bearerChallengeIn } from "../../src/komposer/sources/oci/challenge.ts";
import { digestOf } from "../../src/komposer/sources/oci/manifest.ts";
import { runProgram } from "../../src/komposer/sources/program.ts";
import { afterTest } from "../support/cleanup.ts";
import { filesIn, folderWith, serve } from "./git-support.ts";
import { tarOf } from "./oci-support.ts";

const CHART = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
const PACKAGE = gzipSync(tarOf([{ path: "shop/Chart.yaml", text: CHART }]));
const CONFIG = '{"name":"shop","version":"1.0.0"}';
const never = new AbortController().signal;

async function assertChart(download) {
  const into = folderWith();
  await download.fetch(into, never);
  assert.deepEqual(filesIn(into), { "Chart.yaml": CHART });
}

function helmPull(...args) {
  const home = folderWith();
  const env = { ...process.env, HOME: home, DOCKER_CONFIG: home, HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home };
  return promisify(execFile)("helm", ["pull", ...args], { cwd: home, env });
}

function serveChart({ url }, response, blobHeaders = {}) {
  const described = (type, bytes) => ({ mediaType: type, digest: digestOf(bytes), size: bytes.length });
  const manifest = JSON.stringify({
    schemaVersion: 2,
    config: described("application/vnd.cncf.helm.config.v1+json", CONFIG),
    layers: [described("application/vnd.cncf.helm.chart.content.v1.tar+gzip", PACKAGE)],
  });
  if (url.endsWith(digestOf(PACKAGE))) return response.writeHead(200, blobHeaders).end(PACKAGE);
  if (url.endsWith(digestOf(CONFIG))) return response.end(CONFIG);
  response.writeHead(200, {
    "content-type": "application/vnd.oci.image.manifest.v1+json",
    "content-length": manifest.length,
    "docker-content-digest": digestOf(manifest),
  }).end(manifest);
}

describe("Content-Encoding", () => {
  async function repository(encoding, encode, digest = digestOf(PACKAGE)) {
    const index =
      `apiVersion: v1\nentries: { shop: [{ name: shop, version: 1.0.0, urls: [a.tgz], digest: "${digest}" }] }`;
    const { url } = await serve(({ url }, response) =>
      response.writeHead(200, { "content-encoding": encoding }).end(encode(url === "/a.tgz" ? PACKAGE : index))
    );
    return url;
  }

  it("may only describe the package, be wrong, or be applied on top", async () => {
    const asItIs = (bytes) => bytes;
    await helmPull("shop", "--repo", await repository("gzip", asItIs));
    const ways = [["gzip", asItIs], ["x-gzip", asItIs], ["UTF-8", asItIs], ["gzip", gzipSync], [
      "br",
      brotliCompressSync,
    ]];
    for (const [encoding, encode] of ways) {
      const repo = await repository(encoding, encode);
      await assertChart(repositoryChart({ repo, chart: "shop" }, {}));
      await assertChart(packagedChart({ repo: `${repo}/a.tgz` }, {}));
    }
    const repo = await repository("gzip", asItIs, digestOf("another"));
    await assert.rejects(assertChart(repositoryChart({ repo, chart: "shop" }, {})), /should have the digest/);
  });

  it("may describe a layer", async () => {
    const { url } = await serve((request, response) => serveChart(request, response, { "content-encoding": "gzip" }));
    await assertChart(ociChart({ repo: `${url.replace("http", "oci")}/shop`, version: "1.0.0" }, {}));
  });
});

describe("a registry's challenge", () => {
  it("may name scopes of its own, and no service", async () => {
    const scopes = ["repository:mirror/shop:pull", "repository:base:pull"];
    const { url } = await serve((request, response) => {
      const { pathname, searchParams } = new URL(request.url, url);
      if (pathname === "/token") {
        const isRight = scopes.every((one) => searchParams.getAll("scope").includes(one)) &&
          !searchParams.has("service");
        response.end(JSON.stringify({ token: isRight ? "right" : "wrong" }));
      } else if (request.headers.authorization === "Bearer right") serveChart(request, response);
      else {response.writeHead(401, { "www-authenticate": `Bearer realm="${url}/token",scope="${scopes.join(" ")}"` })
          .end();}
    });
    const repo = `${url.replace("http", "oci")}/shop`;
    await helmPull(repo, "--version=1.0.0", "--plain-http");
    await assertChart(ociChart({ repo, version: "1.0.0" }, { DOCKER_CONFIG: folderWith() }));
  });

  it("is found among others, however it is written", () => {
    for (
      const [header, expected] of [
        ['Bearer realm="https://a/t",scope="repository:a:pull,push"', {
          realm: "https://a/t",
          scope: "repository:a:pull,push",
        }],
        ['bearer Realm = "https://a/t?x=1" , service=a:5000', { realm: "https://a/t?x=1", service: "a:5000" }],
        ['Basic realm="b, Bearer realm=c", Bearer realm=https://a/t', { realm: "https://a/t" }],
        ['Bearer realm="a", Basic realm="b", service="c"', { realm: "a" }],
        ['Negotiate YQ==, Bearer error="a \\"realm=b\\"",realm="c"', { error: 'a "realm=b"', realm: "c" }],
        ['Basic realm="Bearer realm=a"', undefined],
        ["", undefined],
      ]
    ) {
      const found = bearerChallengeIn(header);
      assert.deepEqual(found && Object.fromEntries(found), expected, header);
    }
  });
});

describe("a repository's index", () => {
  const read = (text, chart = "shop") => releasesIn(new TextEncoder().encode(text), chart, never);

  it("is read while the main thread goes on", async () => {
    const release = (_, minor) => `  - { version: 1.${minor}, urls: [a.tgz] }\n`;
    let turns = 0;
    const timer = setInterval(() => turns++, 1);
    const releases = await read(`entries:\n  shop:\n${Array.from({ length: 5000 }, release).join("")}`)
      .finally(() => clearInterval(timer));
    assert.deepEqual([releases.length, releases[10]], [5000, { version: "1.10", url: "a.tgz", digest: "" }]);
    assert.ok(turns > 1);
  });

  it("may have tags, merges and repeated keys, and is refused by its fault", async () => {
    const text =
      "a: &a { urls: [u] }\na: !!timestamp 2020-01-01\nentries:\n  shop: [{ <<: *a, version: !!float 1.10 }]";
    assert.deepEqual(await read(text), [{ version: "1.10", url: "u", digest: "" }]);
    await assert.rejects(read(text, "constructor"), /has no chart "constructor"/);
    await assert.rejects(read("entries: ["), /is not valid YAML/);
    await assert.rejects(read(""), /is not the index of a chart repository/);
  });
});

describe("a program that leaves a process with its pipes", () => {
  /** Shell words that start one, which outlives any test's patience and is ended with the test. */
  function leftover(redirection) {
    const file = join(folderWith(), "pid");
    // It throws if the process has gone, so it also shows that nothing waited for it or killed it.
    afterTest(() => process.kill(Number(readFileSync(file, "utf8"))), { first: true });
    return `sleep 60 ${redirection} & echo $! > ${file};`;
  }
  const shell = (script) =>
    runProgram("sh", ["-c", script], { cwd: folderWith(), env: process.env, signal: never, mostOutputBytes: 1e6 });

  it("is over when it exits, with all that it printed", async () => {
    const [quiet, holding, failed] = await Promise.all([
      shell(`${leftover(">&2")} head -c 300000 /dev/zero`),
      shell(`${leftover("")} head -c 300000 /dev/zero`),
      shell(`${leftover("")} echo why >&2; exit 1`),
    ]);
    for (const { ok, stdout } of [quiet, holding]) assert.deepEqual([ok, stdout.length], [true, 300_000]);
    assert.deepEqual([failed.ok, failed.stderr], [false, "why\n"]);
  });

  it("may be a credential helper", async () => {
    const { url } = await serve((request, response) => {
      if (request.headers.authorization === `Basic ${btoa("me:word")}`) serveChart(request, response);
      else response.writeHead(401, { "www-authenticate": 'Basic realm="r"' }).end();
    });
    const folder = folderWith({
      "config.json": '{"credsStore":"agent"}',
      "docker-credential-agent": `#!/bin/sh\n${leftover(">&2")} echo '{"Username":"me","Secret":"word"}'\n`,
    });
    chmodSync(join(folder, "docker-credential-agent"), 0o700);
    const env = { DOCKER_CONFIG: folder, PATH: `${folder}${delimiter}${process.env.PATH}` };
    await assertChart(ociChart({ repo: `${url.replace("http", "oci")}/shop`, version: "1.0.0" }, env));
  });
});
