import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { afterTest } from "../support/cleanup.ts";
import { startRegistry } from "../support/registry.ts";
import {
  BASIC_AUTH as auth,
  filesIn,
  folderWith,
  gitRepository,
  holdsPassword,
  project,
  serve,
  withPassword,
} from "./git-support.ts";
import { assertFaults, chartFiles, COMPOSE, helm, packaged, staticFiles, workersOf } from "./helm-support.ts";

describe("a remote chart", () => {
  it("comes from a chart repository or from Git, is locked, and renders offline with its crdFile", async () => {
    const site = folderWith();
    for (const [version, workers] of [["1.0.0", 1], ["1.10.0", 2], ["2.0.0", 3], ["3.0.0-rc.1", 4]]) {
      for (const name of version === "1.0.0" ? ["shop", "queue", "mail"] : ["shop", "queue"]) {
        packaged(name, { version, workers }, join(site, "stable"));
      }
    }
    helm(["repo", "index", join(site, "stable")]);
    const charts = await serve(withPassword(staticFiles(site)));
    const repository = gitRepository(chartFiles("vault", { workers: 5, under: "charts/vault" }));
    repository.git("tag", "v1");
    repository.commit(chartFiles("vault", { workers: 6, under: "charts/vault" }));
    const git = await serve(withPassword(repository.handle));
    const { run, folder, cache } = project({
      helm: [
        { repo: `${charts.url}/stable/`, chart: "shop", version: ">=1.0.0, <2", auth },
        { repo: `${charts.url}/stable`, chart: "queue", auth },
        { repo: `${charts.url}/stable/mail-1.0.0.tgz`, values: { workers: 9 }, auth },
        { repo: `${git.url}/repo.git`, chart: "vault", path: "charts/vault", version: "v1", auth },
      ],
    });
    const locked = await run(["lock"]);
    assert.match(locked.stdout, /Pinned 4 remote sources/, locked.stderr);
    for (const server of [charts, git]) server.stop();
    const offline = await run([...COMPOSE, "--offline"]);
    assert.deepEqual(workersOf(offline), { shop: 2, queue: 3, mail: 9, vault: 5 });
    assert.ok(!holdsPassword(locked, offline, filesIn(folder), filesIn(cache)));
  });

  it("comes from an OCI registry that helm pushed it to", async () => {
    const { host, username, password, dockerConfig, stop } = await startRegistry();
    afterTest(stop);
    const archive = packaged("shop", { version: "1.0.0+build", workers: 7 });
    const login = { HELM_REGISTRY_CONFIG: join(dockerConfig, "config.json") };
    helm(["push", "--plain-http", archive, `oci://${host}/charts`], login);
    const source = { repo: `oci://${host}/charts`, chart: "shop", version: "1.0.0+build" };
    const stored = await project({ helm: [source] }).run(COMPOSE, { DOCKER_CONFIG: dockerConfig });
    assert.deepEqual(workersOf(stored), { shop: 7 });
    const helmHome = { DOCKER_CONFIG: folderWith(), HELM_CONFIG_HOME: folderWith() };
    helm(["registry", "login", "--plain-http", host, "--username", username, "--password", password], helmHome);
    assert.deepEqual(workersOf(await project({ helm: [source] }).run(COMPOSE, helmHome)), { shop: 7 });

    const { run } = project({ helm: [{ ...source, auth }] });
    const env = { DOCKER_CONFIG: folderWith(), SOURCE_USER: username, SOURCE_PASSWORD: password };
    assert.match((await run(["lock"], env)).stdout, /Added helm\+oci:.*\/charts\/shop:1.0.0_build/);
    await stop();
    assert.deepEqual(workersOf(await run([...COMPOSE, "--offline"], env)), { shop: 7 });
  });

  it("is fetched without credentials from another origin, by index or by redirect", async () => {
    const site = folderWith();
    packaged("shop", { version: "1.0.0" }, site);
    packaged("queue", { version: "1.0.0" }, site);
    const other = await serve(staticFiles(site));
    const entries = {
      shop: [{ version: "1.0.0", urls: [`${other.url}/shop-1.0.0.tgz`] }],
      queue: [{ version: "1.0.0", urls: ["queue-1.0.0.tgz"] }],
    };
    const { url: repo } = await serve(withPassword((request, response) => {
      if (request.url === "/index.yaml") response.end(JSON.stringify({ entries }));
      else response.writeHead(302, { location: other.url + request.url }).end();
    }));
    const { run } = project({ helm: [{ repo, chart: "shop", auth }, { repo, chart: "queue", auth }] });
    assert.deepEqual(workersOf(await run(COMPOSE)), { shop: 1, queue: 1 });
    assert.deepEqual(other.requests.map(({ authorization }) => authorization), [undefined, undefined]);
  });

  it("gives one message for each fault, with the source and the cause", async () => {
    const site = folderWith({ "login/index.yaml": "<!doctype html><title>Sign in</title>" });
    const archive = packaged("shop", { version: "1.0.0" }, site);
    helm(["repo", "index", site]);
    copyFileSync(packaged("shop", { version: "1.0.0", workers: 2 }), archive);
    const { url: repo } = await serve(withPassword(staticFiles(site)));
    const git = `${(await serve(gitRepository({ "docs/readme": "x" }).handle)).url}/repo.git`;
    const faults = [
      [{ repo, chart: "shop", version: "1" }, /import shop from "http.*": for index.yaml, the server answered 401/],
      [{ repo: `${repo}/absent`, chart: "shop", auth }, /for index.yaml, the server answered 404/],
      [{ repo: `${repo}/login`, chart: "shop", auth }, /sent an HTML page/],
      [{ repo, auth }, /name the chart under "chart"/],
      [{ repo, chart: "--post-renderer=x", auth }, /has no chart "--post-renderer=x"/],
      [{ repo, chart: "shop", version: "2.0.0", auth }, /has no version "2.0.0"; it has "1.0.0"/],
      [{ repo, chart: "shop", auth }, /the package should have the digest/],
      [{ repo: git, path: "docs" }, /there is no Chart.yaml in "docs"/],
      [{ repo: git, path: "../x" }, /"..\/x" must be relative and stay inside/],
      [{ repo: repo.replace("http", "oci"), chart: "shop" }, /needs a "version"/],
    ];
    assertFaults(await project({ helm: faults.map(([item]) => item) }).run(COMPOSE), faults);
  });
});
