import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomUUID, sign, X509Certificate } from "node:crypto";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, it } from "node:test";
import { gather, push } from "../../src/komposer/push.ts";
import { digestOf, TITLE } from "../../src/komposer/sources/oci/manifest.ts";
import { parseReference } from "../../src/komposer/sources/oci/reference.ts";
import { afterTest } from "../support/cleanup.ts";
import { startRegistry } from "../support/registry.ts";
import { folderWith, pulled, serve } from "./oci-support.ts";

const FILES = { "katalog.yaml": "kind: Katalog\n" };
const credentials = { type: "basic", username: "team", password: "s3cret-word" };

/** The real registry, trusting a token server that lets anyone pull from `public`. */
async function registryWithTokens() {
  const keys = folderWith();
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=tokens -days 1 -keyout key.pem -out cert.pem";
  execFileSync("openssl", request.split(" "), { cwd: keys, stdio: "ignore" });
  const x5c = [new X509Certificate(readFileSync(join(keys, "cert.pem"))).raw.toString("base64")];
  function tokenFor(name, actions) {
    const now = Math.floor(Date.now() / 1000);
    const access = [{ type: "repository", name, actions }];
    const claims = { iss: "tokens", aud: "registry", nbf: now - 60, exp: now + 600, jti: randomUUID(), access };
    const signed = [{ typ: "JWT", alg: "RS256", x5c }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    const signature = sign("sha256", Buffer.from(signed), readFileSync(join(keys, "key.pem"), "utf8"));
    return `${signed}.${signature.toString("base64url")}`;
  }
  const tokens = await serve(async (request, response) => {
    const query = new URLSearchParams(request.method === "POST" ? await text(request) : request.url.split("?")[1]);
    const secret = query.get("refresh_token") ?? atob(request.headers.authorization?.slice(6) ?? "").split(":")[1];
    if (secret && secret !== credentials.password) return response.writeHead(401).end(`Wrong: ${secret}`);
    const [, name, actions] = query.get("scope").split(":");
    response.end(
      JSON.stringify({ token: tokenFor(name, secret ? actions.split(",") : name === "public" ? ["pull"] : []) }),
    );
  });
  const token = { realm: `http://${tokens}/token`, service: "registry", issuer: "tokens" };
  const registry = await startRegistry({ auth: { token: { ...token, rootcertbundle: join(keys, "cert.pem") } } });
  afterTest(registry.stop);
  return { host: registry.host, tokenFor };
}

function manifestOf(size) {
  const layer = { digest: digestOf(FILES["katalog.yaml"]), size, annotations: { [TITLE]: "katalog.yaml" } };
  return JSON.stringify({ layers: [layer] });
}

describe("registry credentials", () => {
  it("pushes and pulls with a token server, by password, token, identity token or anonymously", async () => {
    const { host, tokenFor } = await registryWithTokens();
    const parcel = await gather(join(folderWith(FILES), "katalog.yaml"));
    const pushTo = (name, env) =>
      push(parcel, parseReference(`oci://${host}/${name}:v1`), {
        env: { DOCKER_CONFIG: folderWith(), ...env },
        signal: new AbortController().signal,
      });
    await pushTo("private", { ORK_REGISTRY_USERNAME: "team", ORK_REGISTRY_PASSWORD: credentials.password });
    await pushTo("public", { ORK_REGISTRY_TOKEN: tokenFor("public", ["pull", "push"]) });
    await assert.rejects(pushTo("public", {}), /401.*sent no credentials/);

    const reference = `${host}/private:v1`;
    assert.deepEqual(await pulled(`${host}/public:v1`), FILES);
    assert.deepEqual(await pulled(reference, { credentials }), FILES);
    for (const token of [tokenFor("private", ["pull"]), credentials.password]) {
      assert.deepEqual(await pulled(reference, { credentials: { type: "bearer", token } }), FILES);
    }
    const config = JSON.stringify({ auths: { [host]: { identitytoken: credentials.password } } });
    assert.deepEqual(await pulled(reference, { env: { DOCKER_CONFIG: folderWith({ "config.json": config }) } }), FILES);
    await assert.rejects(pulled(reference), /401.*sent no credentials/);
    await assert.rejects(pulled(reference, { credentials: { ...credentials, password: "another" } }), {
      message: "the registry's token server answered 401 Unauthorized: it refused the credentials",
    });
  });

  it("gives none to the storage that a blob is redirected to, even if that asks", async () => {
    const seen = [];
    let asks = false;
    const storage = await serve((request, response) => {
      seen.push([request.url, request.headers.authorization]);
      if (asks) response.writeHead(401, { "www-authenticate": `Bearer realm="http://${storage}/token"` });
      response.end(FILES["katalog.yaml"]);
    });
    const host = await serve((request, response) => {
      if (!request.headers.authorization) response.writeHead(401, { "www-authenticate": 'Basic realm="r"' }).end();
      else if (request.url.includes("/blobs/")) response.writeHead(307, { location: `http://${storage}/blob` }).end();
      else response.end(manifestOf(FILES["katalog.yaml"].length));
    });
    assert.deepEqual(await pulled(`${host}/a:v1`, { credentials }), FILES);
    asks = true;
    await assert.rejects(pulled(`${host}/a:v1`, { credentials }), /401/);
    assert.deepEqual(seen, [["/blob", undefined], ["/blob", undefined]]);
  });

  it("does not send an identity token on when the token server redirects", async () => {
    const seen = [];
    const other = await serve((request, response) => response.end(`${seen.push(request.url)}`));
    const host = await serve((request, response) => {
      if (request.url === "/token") response.writeHead(307, { location: `http://${other}/token` }).end();
      else response.writeHead(401, { "www-authenticate": `Bearer realm="http://${host}/token"` }).end();
    });
    const config = JSON.stringify({ auths: { [host]: { identitytoken: "refresh" } } });
    const env = { DOCKER_CONFIG: folderWith({ "config.json": config }) };
    await assert.rejects(pulled(`${host}/a:v1`, { env }), /token server answered 307/);
    assert.deepEqual(seen, []);
  });
});

describe("a server that sends no usable manifest", () => {
  it("is refused by name before any layer is fetched", async () => {
    const answers = [
      [manifestOf(65 * 2 ** 20), /larger than the limit of 64 MiB/],
      [manifestOf(-1), /without a valid digest and size/],
      ['{"layers":[{"digest":"../../x","size":1}]}', /without a valid digest and size/],
      ['{"manifests":[]}', /an index of images/],
      ["<html>Sign in</html>", /not an OCI manifest/],
    ];
    for (const [answer, message] of answers) {
      const paths = [];
      const host = await serve((request, response) => paths.push(request.url) && response.end(answer));
      await assert.rejects(pulled(`${host}/a:v1`), message);
      assert.deepEqual(paths, ["/v2/a/manifests/v1"]);
    }
  });
});
