import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { filesIn, folderWith, katalogText, project, serve, writeFiles } from "./git-support.ts";
import { assertFaults, chartFiles, COMPOSE, helm, packaged, workersOf } from "./helm-support.ts";

describe("a local chart", () => {
  it("is the folder, is under path or chart, or is a package, and takes values over value files", async () => {
    const { run, folder } = project({
      helm: [
        { repo: "./shop", valueFiles: ["two.yaml", "--set=a,b.yaml"] },
        { repo: "charts", chart: "--queue", valueFiles: "two.yaml", values: { workers: 4 } },
        { repo: ".", path: "charts/vault", chart: "vault" },
        { repo: "mail-1.0.0.tgz" },
        { repo: ".", chart: "wiki", version: "2.0.0" },
      ],
    }, {
      ...chartFiles("shop", { under: "shop" }),
      ...chartFiles("queue", { under: "charts/--queue" }),
      ...chartFiles("vault", { workers: 5, under: "charts/vault" }),
      "two.yaml": "workers: 2",
      "--set=a,b.yaml": "workers: 3",
    });
    packaged("mail", { version: "1.0.0", workers: 6 }, folder);
    packaged("wiki", { version: "2.0.0", workers: 7 }, folder);
    assert.deepEqual(workersOf(await run(COMPOSE)), { shop: 3, queue: 4, vault: 5, mail: 6, wiki: 7 });
  });

  it("leaves the user's Helm files and cluster alone", async () => {
    const cluster = await serve((_, response) => response.end("{}"));
    const files = {
      kubeconfig: JSON.stringify({
        "current-context": "test",
        "contexts": [{ name: "test", context: { cluster: "test" } }],
        "clusters": [{ name: "test", cluster: { server: cluster.url } }],
      }),
    };
    const home = folderWith(files);
    const workers = '{{ if lookup "v1" "Namespace" "" "default" }}9{{ else }}{{ len .Release.Namespace }}{{ end }}';
    const { run } = project({ helm: [{ repo: "shop" }] }, {
      ...chartFiles("shop", { under: "shop" }),
      "shop/templates/katalog.yaml": katalogText("shop", workers),
    });
    const env = {
      KUBECONFIG: join(home, "kubeconfig"),
      HELM_KUBEAPISERVER: cluster.url,
      HELM_NAMESPACE: "mine",
      HELM_CONFIG_HOME: home,
      HELM_CACHE_HOME: home,
    };
    assert.deepEqual(workersOf(await run(COMPOSE, env)), { shop: "default".length });
    assert.deepEqual([cluster.requests, filesIn(home)], [[], files]);
  });

  it("has its values checked by its schema, unless that would fetch another", async () => {
    const server = await serve((_, response) => response.end("{}"));
    const outside = JSON.stringify({ allOf: [{ $ref: `${server.url}/schema.json` }] });
    const { run, folder } = project({ helm: [{ repo: "shop" }, { repo: "queue" }] }, {
      ...chartFiles("shop", { under: "shop" }),
      ...chartFiles("queue", { under: "queue" }),
      "shop/values.schema.json": outside,
    });
    const part = folderWith({
      "Chart.yaml": "apiVersion: v2\nname: part\nversion: 1.0.0",
      "values.schema.json": outside,
    });
    helm(["package", part, "--destination", join(folder, "queue/charts")]);
    assert.deepEqual(workersOf(await run(COMPOSE)), { shop: 1, queue: 1 });
    assert.deepEqual(server.requests, []);
    writeFiles(folder, { "shop/values.schema.json": JSON.stringify({ required: ["region"] }) });
    assert.match((await run(COMPOSE)).stderr, /helm failed: .*region/);
  });

  it("has its template named in a diagnostic", async () => {
    const source = { repo: "shop", values: { workers: "many" } };
    const { stderr } = await project({ helm: [source] }, chartFiles("shop", { under: "shop" })).run(COMPOSE);
    assert.match(stderr, /shop\/templates\/katalog.yaml \(rendered\):8:/);
  });

  it("gives one message for each fault, with the source and the cause", async () => {
    const outside = folderWith({ secret: "x", ...chartFiles("shop") });
    const faults = [
      [{ repo: "absent" }, /import "absent": ".*absent" does not exist/],
      [{ repo: "shop/crds" }, /there is no Chart.yaml in ".*crds"/],
      [{ repo: "shop", path: "../broken" }, /"..\/broken" must be relative and stay inside/],
      [{ repo: "shop", chart: outside }, /ork-sources-\w+" must be relative/],
      [{ repo: ".", chart: "away" }, /the link "away" leads outside/],
      [{ repo: "nosy" }, /the link "files\/secret" leads outside/],
      [{ repo: "shop", valueFiles: ["absent.yaml"] }, /the values file ".*absent.yaml" does not exist/],
      [{ repo: "shop", valueFiles: ["bad.yaml"] }, /helm failed: .*\/bad.yaml/],
      [{ repo: "broken" }, /helm failed: .*broken\/templates\/katalog.yaml.*Name a region/],
    ];
    const { run } = project({ helm: faults.map(([item]) => item) }, {
      ...chartFiles("shop", { under: "shop" }),
      ...chartFiles("nosy", { under: "nosy" }),
      ...chartFiles("broken", { under: "broken" }),
      "away": { link: outside },
      "nosy/files/secret": { link: join(outside, "secret") },
      "broken/templates/katalog.yaml": '{{ required "Name a region" .Values.region }}',
      "bad.yaml": "a: [",
    });
    assertFaults(await run(COMPOSE), faults);
  });

  it("says when helm is missing", async () => {
    const { run } = project({ helm: [{ repo: "shop" }] }, chartFiles("shop", { under: "shop" }));
    const { stderr } = await run(COMPOSE, { PATH: folderWith() });
    assert.match(stderr, /Cannot import "shop": it needs the program "helm", which is not on the PATH/);
  });
});
