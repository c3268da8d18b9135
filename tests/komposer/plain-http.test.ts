// Hosts that end in .invalid exist only behind a proxy on loopback, which records all that is sent to them.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { digestOf, TITLE } from "../../src/komposer/sources/oci/manifest.ts";
import { ork } from "../cli/ork.ts";
import { BASIC_AUTH as auth, ENCODED, folderWith, PASSWORD, project, serve, withPassword } from "./git-support.ts";
import { katalog } from "./url-server.ts";

const REFUSED = /plain HTTP carries credentials only to loopback/;

async function useProxy(handle) {
  const { url, requests } = await serve(handle);
  const names = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"];
  const env = { ...Object.fromEntries(names.map((name) => [name, url])), NO_PROXY: "", no_proxy: "" };
  return {
    url,
    requests,
    env,
    sent: () => requests.flatMap(({ authorization }) => authorization ?? []),
  };
}

describe("over plain HTTP", () => {
  it("no import sends its credentials to another machine, or through a proxy", async () => {
    const proxy = await useProxy((_, response) => response.end(katalog("open")));
    const near = await serve(withPassword((_, response) => response.end(katalog("near"))));
    const katalogs = { web: null };
    const { stderr } = await project({
      files: [
        { url: "http://files.invalid/a.yaml", auth },
        { url: "http://127.0.0.1.invalid/a.yaml", auth: { type: "bearer", fromEnv: "SOURCE_PASSWORD" } },
        "http://reader:word@files.invalid/b.yaml",
        { url: `${near.url}/c.yaml`, auth },
      ],
      helm: [
        { repo: "http://charts.invalid", chart: "a", auth },
        { repo: "http://charts.invalid/a.tgz", auth },
        { repo: "http://git.invalid/charts.git", auth },
      ],
      registry: [{ url: "http://git.invalid/a.git", auth, katalog: katalogs }, {
        url: "http://token@git.invalid/b.git",
        katalog: katalogs,
      }],
    }).run(["compose"], proxy.env);
    assert.equal(stderr.split(REFUSED).length - 1, 8, stderr);
    assert.deepEqual(near.requests, [{ url: "/c.yaml", authorization: `Basic ${ENCODED}` }]);
    assert.deepEqual(proxy.requests, []);
    assert.match(
      (await project({ files: ["http://files.invalid/a.yaml"] }).run(["compose"], proxy.env)).stdout,
      /open/,
    );
  });

  it("Git sends none that it has stored", async () => {
    const proxy = await useProxy(withPassword((_, response) => response.writeHead(404).end(), "none"));
    const HOME = folderWith({
      ".netrc": "machine git.invalid login reader password word\n",
      ".gitconfig": `[credential]
  helper = "!f() { echo username=reader; echo password=word; }; f"
[http "http://git.invalid"]
  extraHeader = Authorization: Bearer word`,
    });
    const { stderr } = await project({ registry: [{ url: "http://git.invalid/a.git", katalog: { web: null } }] })
      .run(["compose"], { ...proxy.env, HOME, GIT_CONFIG_GLOBAL: `${HOME}/.gitconfig` });
    assert.match(stderr, REFUSED);
    assert.ok(proxy.requests.length > 0);
    assert.deepEqual(proxy.sent(), []);
  });

  it("a listed registry serves what is public, and neither it nor its token server gets credentials", async () => {
    const text = katalog("open");
    const layers = [{ digest: digestOf(text), size: text.length, annotations: { [TITLE]: "katalog.yaml" } }];
    const tokens = await serve((_, response) => response.end('{"token": "public"}'));
    const proxy = await useProxy(({ url, headers }, response) => {
      if (headers.authorization) response.end(url.includes("manifests") ? JSON.stringify({ layers }) : text);
      else response.writeHead(401, { "www-authenticate": `Bearer realm="${tokens.url}"` }).end();
    });
    const host = "registry.invalid";
    const url = `oci://${host}/a:v1`;
    const stored = (login) => ({
      DOCKER_CONFIG: folderWith({ "config.json": JSON.stringify({ auths: { [host]: login } }) }),
    });
    const env = { ...proxy.env, NO_PROXY: "127.0.0.1", ORK_PLAIN_HTTP_REGISTRIES: host, DOCKER_CONFIG: folderWith() };
    const refusals = await Promise.all([
      project({ registry: [{ url, auth }] }).run(["compose"], env),
      project({ registry: [url] }).run(["compose"], { ...env, ...stored({ auth: ENCODED }) }),
      project({ registry: [url] }).run(["compose"], { ...env, ...stored({ identitytoken: PASSWORD }) }),
      ork(["push", url], { cwd: folderWith({ "katalog.yaml": text }), env: { ...env, ORK_REGISTRY_TOKEN: PASSWORD } }),
    ]);
    for (const { stderr } of refusals) assert.match(stderr, REFUSED);
    assert.deepEqual([proxy.sent(), tokens.requests], [[], []]);
    assert.match((await project({ registry: [url] }).run(["compose"], env)).stdout, /open/);
  });
});
