import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { after, before, describe, it } from "node:test";
import { ork } from "../cli/ork.ts";
import { startRegistry } from "../support/registry.ts";
import { filesIn, folderWith, oras, pulled } from "./oci-support.ts";

const CRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: sites.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Site, plural: sites }
  versions:
    - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }
`;

function katalog(crdFile = "crds/site.yaml") {
  return `apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: site, version: "1.10", description: Sites, author: Platform team, license: MIT, tags: [web, demo] }
spec:
  crds:
    - name: site
      crdFile: ${crdFile}
      operatorBox: { hooks: { module: ./hooks/main.ts } }
`;
}

const FILES = {
  "crds/site.yaml": CRD,
  "docs/copy.yaml": CRD,
  "docs/empty": "",
  "hooks/main.ts": 'export { reconcile } from "./work.ts";\n',
  "hooks/work.ts": "export function reconcile() {}\n",
  "katalog.yaml": katalog(),
};

describe("ork push", () => {
  let registry;
  before(async () => registry = await startRegistry());
  after(() => registry.stop());

  async function run(args, cwd, env = {}) {
    const own = { DOCKER_CONFIG: registry.dockerConfig, ORK_CACHE_DIR: folderWith(), NO_COLOR: "1" };
    const result = await ork(args, { cwd, env: { ...own, ...env } });
    const { username, password } = registry;
    for (const secret of [password, btoa(`${username}:${password}`), "wrong-word"]) {
      assert.ok(!(result.stdout + result.stderr).includes(secret), result.stderr);
    }
    return result;
  }

  it("publishes a folder that oras restores and a Komposer imports, with the same digest each time", async () => {
    const name = `${registry.host}/team/site`;
    const folder = folderWith({ ...FILES, ".env": "A=1", "hooks/node_modules/x.js": "" });
    symlinkSync(join(folderWith({ key: "private" }), "key"), join(folder, "key"));
    symlinkSync(".env", join(folder, "settings"));
    symlinkSync("..", join(folder, "docs/up"));
    const first = await run(["push", `oci://${name}:v1`], folder);
    assert.equal(first.code, 0, first.stderr);
    assert.match(first.stdout, /^hooks\/work.ts \(31 bytes\)$/m);
    const leftOut = [...first.stderr.matchAll(/Leaving out "(.*)"/g)].map(([, path]) => path);
    assert.deepEqual(leftOut, [".env", "docs/up", "hooks/node_modules", "key", "settings"]);

    const restored = folderWith();
    await oras(registry, restored, "pull", `${name}:v1`);
    assert.deepEqual(filesIn(restored), FILES);
    assert.deepEqual(JSON.parse(await oras(registry, restored, "manifest", "fetch", `${name}:v1`)).annotations, {
      "org.opencontainers.image.title": "site",
      "org.opencontainers.image.version": "1.10",
      "org.opencontainers.image.description": "Sites",
      "org.opencontainers.image.authors": "Platform team",
      "org.opencontainers.image.licenses": "MIT",
      "io.orkspace.orkestra.tags": "web,demo",
    });
    const digest = (await oras(registry, restored, "resolve", `${name}:v1`)).trim();
    assert.ok(first.stdout.endsWith(`Digest: ${digest}\n`));

    const { "katalog.yaml": main, ...rest } = FILES;
    const login = { ORK_REGISTRY_USERNAME: registry.username, ORK_REGISTRY_PASSWORD: registry.password };
    const args = ["push", `oci://${name}:v2`, "--file", "site.yaml", "-o", "json"];
    const second = await run(args, folderWith({ ...rest, "site.yaml": main }), { ...login, DOCKER_CONFIG: restored });
    const data = JSON.parse(second.stdout);
    assert.deepEqual([data.digest, data.files.map(({ path }) => path)], [digest, Object.keys(FILES)]);

    const komposer = `apiVersion: orkestra.orkspace.io/v1
kind: Komposer
metadata: { name: app }
imports: { registry: [{ url: "oci://${name}@${digest}", trust: true }] }
`;
    const imported = await run(["generate", "crd"], folderWith({ "komposer.yaml": komposer }));
    assert.equal(imported.code, 0, imported.stderr);
    assert.match(imported.stdout, /name: sites.example.com/);
  });

  it("sends nothing if the Katalog is invalid or needs a file that would stay behind", async () => {
    const outside = folderWith({ "crd.yaml": CRD, "work.ts": FILES["hooks/work.ts"] });
    const hookFrom = (path) => ({ "hooks/main.ts": `export { reconcile } from "${path}";\n` });
    const viaVariable =
      "apiVersion: orkestra.orkspace.io/v1\nkind: Komposer\nmetadata: { name: a }\nimports: { files: [$BASE] }\n";
    const cases = [
      [{ "katalog.yaml": viaVariable, "base.yaml": katalog() }, /would not travel[^]*environment variable "BASE"/],
      [{ "katalog.yaml": `${katalog()}      wrkers: 2\n` }, /wrkers/],
      [
        { "katalog.yaml": katalog().replace("hooks:", 'vars: { a: "{{ .metadata.nmae }}" }, hooks:') },
        /no field "nmae"/,
      ],
      [{ "katalog.yaml": katalog(`../${basename(outside)}/crd.yaml`) }, /crd.yaml", which would not travel/],
      [{ "katalog.yaml": katalog(".crd.yaml"), ".crd.yaml": CRD }, /needs ".crd.yaml", which would not travel/],
      [{ ".gitignore": "crds/" }, /needs "crds\/site.yaml".*\n +"crds" is left out: it is ignored by ".gitignore"/],
      [hookFrom(`../../${basename(outside)}/work.ts`), /work.ts", which would not travel/],
      [
        { ...hookFrom("helper"), "node_modules/helper/index.js": FILES["hooks/work.ts"] },
        /would not travel[^]*A hook cannot import "helper"[^]*bundle the package into a file/,
      ],
      [{ ...hookFrom("./.work.ts"), "hooks/.work.ts": FILES["hooks/work.ts"] }, /needs "hooks\/.work.ts"/],
    ];
    for (const [files, message] of cases) {
      const { code, stderr } = await run(["push", `oci://${registry.host}/no:v1`], folderWith({ ...FILES, ...files }), {
        BASE: "base.yaml",
      });
      assert.match(stderr, message);
      assert.equal(code, 1);
    }
    const env = { DOCKER_CONFIG: registry.dockerConfig };
    await assert.rejects(pulled(`${registry.host}/no:v1`, { env }), /has no tag "v1"/);
  });

  it("moves a tag to other content only with --force, or if it is latest", async () => {
    const [one, two] = [folderWith(FILES), folderWith({ ...FILES, "docs/more": "x" })];
    const pushTo = (tag, folder, ...flags) => run(["push", `oci://${registry.host}/moved:${tag}`, ...flags], folder);
    const digestAt = async (tag) => (await oras(registry, one, "resolve", `${registry.host}/moved:${tag}`)).trim();
    // One at a time, because the registry may refuse a manifest while another push rewrites the link to one of its blobs.
    for (const tag of ["v1", "latest"]) assert.equal((await pushTo(tag, one)).code, 0);
    const first = await digestAt("v1");
    const [same, other, latest] = [await pushTo("v1", one), await pushTo("v1", two), await pushTo("latest", two)];
    assert.deepEqual([same.code, other.code, latest.code, await digestAt("v1")], [0, 1, 0, first]);
    assert.match(other.stderr, /the tag already names other content.*--force/);
    await pushTo("v1", two, "--force");
    assert.notEqual(await digestAt("v1"), first);
  });

  it("reports a wrong password, and takes none on the command line", async () => {
    const folder = folderWith(FILES);
    const env = { ORK_REGISTRY_USERNAME: registry.username, ORK_REGISTRY_PASSWORD: "wrong-word" };
    const wrong = await run(["push", `oci://${registry.host}/a:v1`, folder], folder, env);
    assert.match(wrong.stderr, /Cannot push to "oci:.*\/a:v1": .*401.*refused the credentials/);
    const inline = await run(["push", `oci://me:wrong-word@${registry.host}/a:v1`], folder);
    assert.match(inline.stderr, /credentials do not go in the reference/);
    assert.deepEqual([wrong.code, inline.code], [1, 2]);
  });
});
