import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { after, before, describe, it } from "node:test";
import { gzipSync } from "node:zlib";
import { digestOf, MANIFEST_TYPE, TITLE } from "../../src/komposer/sources/oci/manifest.ts";
import { originOf, parseReference } from "../../src/komposer/sources/oci/reference.ts";
import { startRegistry } from "../support/registry.ts";
import { filesIn, folderWith, oras, pulled, tarOf } from "./oci-support.ts";

const FILES = { "katalog.yaml": "kind: Katalog\n", "crds/site.yaml": "kind: CustomResourceDefinition\n" };

describe("pulling from a real registry", () => {
  let registry, host, env, digest;
  before(async () => {
    registry = await startRegistry();
    host = registry.host;
    env = { DOCKER_CONFIG: registry.dockerConfig };
    const output = await oras(registry, folderWith(FILES), "push", `${host}/site:v1`, ...Object.keys(FILES));
    digest = /Digest: (\S+)/.exec(output)[1];
  });
  after(() => registry.stop());

  it("takes what oras pushed as files, by tag and by digest", async () => {
    assert.deepEqual(await pulled(`${host}/site:v1`, { env }), FILES);
    assert.deepEqual(await pulled(`${host}/site@${digest}`, { env }), FILES);
  });

  it("takes what oras pushed as the current folder, a named one, or a file and a folder", async () => {
    const named = Object.fromEntries(Object.entries(FILES).map(([name, text]) => [`site/${name}`, text]));
    for (const [files, ...paths] of [[FILES, "."], [named, "site/"], [FILES, "katalog.yaml", "crds"]]) {
      await oras(registry, folderWith(files), "push", `${host}/folder:latest`, ...paths);
      assert.deepEqual(await pulled(`${host}/folder`, { env }), FILES);
    }
  });

  it("names a missing tag, a missing katalog.yaml, a missing login and a wrong password", async () => {
    await assert.rejects(pulled(`${host}/site:v9`, { env }), /has no tag "v9" of "site"/);
    await oras(registry, folderWith(FILES), "push", `${host}/bare:v1`, "crds/site.yaml");
    await assert.rejects(pulled(`${host}/bare:v1`, { env }), /no katalog.yaml at its root; it holds "crds\/site.yaml"/);
    await assert.rejects(pulled(`${host}/site:v1`), /401.*sent no credentials. Log in with "docker login 127/);
    const credentials = { type: "basic", username: registry.username, password: "not-this-one" };
    await assert.rejects(pulled(`${host}/site:v1`, { env, credentials }), {
      message: "the server answered 401 Unauthorized: it refused the credentials",
      transient: false,
    });
  });

  it("asks Docker's credential helpers, and never repeats what they or the file say", async () => {
    const { username, password } = registry;
    const answer = JSON.stringify({ Username: username, Secret: password });
    const bin = folderWith({
      "docker-credential-good": `#!/bin/sh\n[ "$1 $(cat)" = "get ${host}" ] && echo '${answer}'\n`,
      "docker-credential-empty": "#!/bin/sh\necho 'credentials not found in native keychain'; exit 1\n",
      "docker-credential-broken": `#!/bin/sh\necho ${password}; echo ${password} >&2; exit 1\n`,
    });
    function pullWith(config) {
      const text = typeof config === "string" ? config : JSON.stringify(config);
      const env = { DOCKER_CONFIG: folderWith({ "config.json": text }), PATH: `${bin}:${process.env.PATH}` };
      return pulled(`${host}/site:v1`, { env });
    }
    assert.deepEqual(await pullWith({ credsStore: "good" }), FILES);
    assert.deepEqual(await pullWith({ credsStore: "broken", credHelpers: { [host]: "good" } }), FILES);
    const auths = { [`https://${host}/v1/`]: { username, password } };
    assert.deepEqual(await pullWith({ credsStore: "empty", auths }), FILES);
    await assert.rejects(pullWith({ auths: { "other.invalid": { username, password } } }), /sent no credentials/);
    await assert.rejects(pullWith({ credsStore: "absent" }), /"docker-credential-absent" is not on PATH/);
    for (const [config, cause] of [[{ credsStore: "broken" }, /gave no credentials/], [password, /not valid JSON/]]) {
      await assert.rejects(pullWith(config), ({ message }) => cause.test(message) && !message.includes(password));
    }
  });

  it("refuses a blob or a manifest that was changed in the registry's storage", async () => {
    const folder = folderWith({ "katalog.yaml": "workers: 1" });
    const manifest = /Digest: (\S+)/.exec(await oras(registry, folder, "push", `${host}/t:v1`, "katalog.yaml"))[1];
    const stored = (digest) =>
      join(registry.storage, "docker/registry/v2/blobs/sha256", digest.slice(7, 9), digest.slice(7), "data");
    const blob = stored(digestOf("workers: 1"));
    writeFileSync(blob, "workers: 9");
    await assert.rejects(pulled(`${host}/t:v1`, { env }), /layer "katalog.yaml" should have the digest sha256:/);
    writeFileSync(blob, "workers: 99");
    await assert.rejects(pulled(`${host}/t:v1`, { env }), /should have 10 bytes, but has 11/);
    writeFileSync(stored(manifest), readFileSync(stored(manifest), "utf8").replace("katalog.yaml", "katalog.json"));
    await assert.rejects(pulled(`${host}/t@${manifest}`, { env }), /the manifest should have the digest/);
  });

  it("refuses a title or an archive that leads outside the folder", async () => {
    const outside = folderWith({ kept: "kept" });
    const escape = `../${outside.split("/").at(-1)}/kept`;
    const layer = gzipSync(tarOf([{ path: escape, text: "lost" }]));
    const folder = folderWith({ layer });
    await oras(registry, folder, "blob", "push", `${host}/h`, "layer");
    const blob = { mediaType: "application/octet-stream", digest: digestOf(layer), size: layer.length };
    const archive = { [TITLE]: "crds", "io.deis.oras.content.unpack": "true" };
    for (const annotations of [{ [TITLE]: escape }, { [TITLE]: join(outside, "kept") }, archive]) {
      const manifest = { schemaVersion: 2, mediaType: MANIFEST_TYPE, config: blob, layers: [{ ...blob, annotations }] };
      writeFileSync(join(folder, "manifest.json"), JSON.stringify(manifest));
      await oras(registry, folder, "manifest", "push", `${host}/h:v1`, "manifest.json");
      await assert.rejects(pulled(`${host}/h:v1`, { env }), /leads outside its folder/);
    }
    assert.deepEqual(filesIn(outside), { kept: "kept" });
  });
});

describe("references", () => {
  it("uses plain HTTP only for loopback and listed hosts", () => {
    const env = { ORK_PLAIN_HTTP_REGISTRIES: "a.invalid:5000, b.invalid", ORK_HTTPS_REGISTRIES: "localhost:8443" };
    for (const host of ["localhost:5000", "127.0.0.1:5000", "[::1]:5000", "a.invalid:5000", "b.invalid"]) {
      assert.equal(originOf(host, env), `http://${host}`);
    }
    for (const host of ["a.invalid", "b.invalid:5000", "127.0.0.1.invalid", "localhost.invalid", "localhost:8443"]) {
      assert.equal(originOf(host, env), `https://${host}`);
    }
  });

  it("refuses what could change the request's path", () => {
    for (const rest of ["", "/", "/../x:1", "/a?b:1", "/A:1", "/a:", "/a:../b", "/a@sha256:12", "/a//b"]) {
      assert.throws(() => parseReference(`oci://localhost${rest}`), /has the form|is not a valid/);
    }
  });
});
