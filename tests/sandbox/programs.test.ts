import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, dirname, join } from "node:path";
import process from "node:process";
import { after, describe, it } from "node:test";
import { CONTROL_PLANE_PACKAGES, ETCD, KUBECTL, KUBERNETES_SERVER } from "../../src/tools/local-cluster/packages.ts";
import { findPrograms } from "../../src/tools/local-cluster/programs.ts";
import { eventually } from "../support/eventually.ts";
import { isRunning, scratchFolders, writeScripts } from "./scratch.ts";

const WORKING = {
  "etcd": "echo etcd Version: 3.6.5",
  "kube-apiserver": "echo Kubernetes v1.34.3",
  "kube-controller-manager": "echo Kubernetes v1.34.3",
  "kubectl": "echo Client Version: v1.34.3",
};

describe("findPrograms", () => {
  const folders = scratchFolders();
  after(folders.remove);
  const withScripts = (scripts) => writeScripts(folders.create(), scripts);
  const cacheOf = (env) => readdirSync(join(env.XDG_CACHE_HOME, "orkestra", "programs"));
  const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

  /** Runs `test` with an empty cache and PATH, and a local server in place of both projects' releases. */
  async function withReleases(test) {
    const release = `etcd-v3.6.5-linux-${process.arch === "x64" ? "amd64" : process.arch}`;
    const source = writeScripts(join(folders.create(), release), { etcd: WORKING.etcd, etcdctl: "" });
    const archive = execFileSync("tar", ["-czf", "-", "-C", dirname(source), release]);
    const files = new Map([
      [`${release}.tar.gz`, archive],
      ["SHA256SUMS", `${sha256("other")}  etcd-v3.6.5-windows-amd64.zip\n${sha256(archive)}  ${release}.tar.gz\n`],
    ]);
    for (const name of ["kube-apiserver", "kube-controller-manager", "kubectl"]) {
      files.set(name, Buffer.from(`#!/bin/sh\n${WORKING[name]}\n`)).set(`${name}.sha256`, sha256(files.get(name)));
    }
    const requests = [];
    const server = createServer((request, response) => {
      requests.push(request.url);
      const body = files.get(basename(request.url));
      response.writeHead(body === undefined ? 404 : 200, { connection: "close" }).end(body);
    });
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    const url = `http://127.0.0.1:${server.address().port}`;
    const env = { PATH: "", XDG_CACHE_HOME: folders.create(), ORK_KUBERNETES_MIRROR: url, ORK_ETCD_MIRROR: url };
    try {
      await test({ env, files, requests });
    } finally {
      await new Promise((resolve) => server.close(resolve));
    }
  }

  it("prefers ORK_ASSETS to PATH, package by package", () =>
    withReleases(async ({ env }) => {
      const [ORK_ASSETS, PATH] = [withScripts({ etcd: WORKING.etcd }), withScripts(WORKING)];
      const found = await findPrograms([ETCD, KUBECTL], { env: { ...env, ORK_ASSETS, PATH } });
      assert.deepEqual(found, { etcd: join(ORK_ASSETS, "etcd"), kubectl: join(PATH, "kubectl") });
    }));

  it("passes over old, broken and incomplete programs, and says why", () =>
    withReleases(async ({ env }) => {
      const bad = withScripts({
        "etcd": "echo etcd Version: 3.3.25",
        "kubectl": "echo no such library >&2; exit 127",
        "kube-apiserver": WORKING["kube-apiserver"],
      });
      const good = withScripts(WORKING);
      const messages = [];
      const options = { env: { ...env, PATH: `${bad}:${good}` }, progress: (message) => messages.push(message) };
      const found = await findPrograms(CONTROL_PLANE_PACKAGES, options);
      assert.deepEqual(Object.values(found).map((path) => dirname(path)), [good, good, good, good]);
      assert.deepEqual(messages.sort(), [
        `Passing over "${bad}": etcd is version 3.3, and 3.4 or later is needed`,
        `Passing over "${bad}": kube-controller-manager is missing`,
        `Passing over "${bad}": kubectl does not run (no such library)`,
      ]);
    }));

  it("downloads only what is missing, and only once", () =>
    withReleases(async ({ env, requests }) => {
      env.PATH = withScripts({ kubectl: WORKING.kubectl });
      const found = await findPrograms(CONTROL_PLANE_PACKAGES, { env });
      assert.deepEqual(readdirSync(dirname(found.etcd)).sort(), ["etcd", "kube-apiserver", "kube-controller-manager"]);
      assert.equal(execFileSync(found.etcd, { encoding: "utf8" }), "etcd Version: 3.6.5\n");
      assert.match(requests.at(-1), /^\/v1\.34\.3\/bin\/linux\/\w+\/kube-controller-manager$/);
      assert.deepEqual(await findPrograms(CONTROL_PLANE_PACKAGES, { env }), found);
      assert.equal(requests.length, 6);
    }));

  it("neither runs nor keeps a download whose checksum differs", () =>
    withReleases(async ({ env, files }) => {
      const marker = join(folders.create(), "ran");
      files.set("kubectl", `#!/bin/sh\n: > '${marker}'\n${WORKING.kubectl}\n`);
      await assert.rejects(findPrograms([KUBECTL], { env }), /SHA-256 of ".*kubectl" is \w+, but \w+ was published/);
      assert.deepEqual([existsSync(marker), cacheOf(env)], [false, []]);
    }));

  it("refuses a release that has no checksum", () =>
    withReleases(async ({ env, files }) => {
      files.set("SHA256SUMS", "<html>Sign in</html>");
      await assert.rejects(findPrograms([ETCD], { env }), /SHA256SUMS" has no SHA-256 for "etcd-/);
    }));

  it("ends concurrent installs with one copy", () =>
    withReleases(async ({ env }) => {
      const results = await Promise.all([1, 2, 3].map(() => findPrograms([KUBERNETES_SERVER], { env })));
      assert.deepEqual(results.map((found) => existsSync(found["kube-apiserver"])), [true, true, true]);
      assert.deepEqual(cacheOf(env), ["kubernetes-server-1.34"]);
    }));

  it("replaces a damaged cache entry", () =>
    withReleases(async ({ env }) => {
      writeFileSync((await findPrograms([KUBECTL], { env })).kubectl, "#!/bin/sh\nexit 1\n");
      const { kubectl } = await findPrograms([KUBECTL], { env });
      assert.match(execFileSync(kubectl, { encoding: "utf8" }), /v1\.34\.3/);
    }));

  it("installs from conda-forge with the first installer that works", () =>
    withReleases(async ({ env, requests }) => {
      const source = withScripts(WORKING);
      const conda = `PATH=/usr/bin:/bin; echo "$@" > '${source}/args'; mkdir -p "$4"; cp -R '${source}' "$4/bin"`;
      env.PATH = withScripts({ micromamba: "exit 1", conda });
      const { kubectl } = await findPrograms(CONTROL_PLANE_PACKAGES, { env });
      assert.match(
        readFileSync(join(dirname(kubectl), "args"), "utf8"),
        / --override-channels --channel=conda-forge etcd kubernetes-server=1.34 kubernetes-client=1.34\n$/,
      );
      assert.deepEqual(requests, []);
    }));

  it("reports every failed way to install, and what to do", () =>
    withReleases(async ({ env, files }) => {
      files.delete("kubectl");
      env.PATH = withScripts({ mamba: "echo nothing provides it; exit 3" });
      await assert.rejects(findPrograms([KUBECTL], { env }), ({ message }) => {
        assert.match(
          message,
          /^Cannot find or install kubectl\nWith mamba: .* code 3. Its log ends:\n {2}nothing prov/,
        );
        assert.match(message, /kubectl": HTTP 404\nInstall micromamba, or set ORK_ASSETS/);
        return true;
      });
    }));

  it("stops the installer when cancelled", () =>
    withReleases(async ({ env, requests }) => {
      const pidFile = join(folders.create(), "pid");
      env.PATH = withScripts({ micromamba: `echo $$ > '${pidFile}'; exec /bin/sleep 60` });
      const cancel = new AbortController();
      const finding = findPrograms([KUBECTL], { env, signal: cancel.signal });
      const pid = await eventually(() => Number(readFileSync(pidFile, "utf8")) || false);
      cancel.abort(new Error("Cancelled"));
      await assert.rejects(finding, /Cancelled/);
      assert.deepEqual([isRunning(pid), cacheOf(env), requests], [false, [], []]);
    }));
});
