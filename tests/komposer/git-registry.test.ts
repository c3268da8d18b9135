import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, it } from "node:test";
import {
  BASIC_AUTH as auth,
  crdText,
  filesIn,
  gitRepository,
  holdsPassword,
  katalogText,
  PASSWORD,
  project,
  serve,
  withPassword,
  writeFiles,
} from "./git-support.ts";
import { assertFaults, COMPOSE, workersOf } from "./helm-support.ts";

function published(name, workers) {
  const folder = `registry/katalogs/${name}`;
  return { [`${folder}/katalog.yaml`]: katalogText(name, workers), [`${folder}/crds/${name}.yaml`]: crdText(name) };
}

describe("a registry in Git", () => {
  it("gives Katalogs by tag, branch and commit, holds them to the lock, and is not needed once cached", async () => {
    const repository = gitRepository({ ...published("shop", 1), ...published("queue", 1), ...published("vault", 1) });
    repository.git("tag", "v1");
    repository.commit({ ...published("shop", 2), ...published("queue", 2), ...published("vault", 2) });
    repository.git("tag", "main", "v1");
    const server = await serve(withPassword(repository.handle));
    const katalog = { shop: { version: "v1" }, queue: { branch: "main" }, vault: { sha: repository.first } };
    const { run, folder, cache } = project({ registry: [{ url: `${server.url}/repo.git`, auth, katalog }] });
    const locked = await run(["lock"]);
    assert.match(locked.stdout, /Pinned 3 remote sources/, locked.stderr);

    repository.commit({ "README.md": "Elsewhere" });
    assert.deepEqual(workersOf(await run(COMPOSE)), { shop: 1, queue: 2, vault: 1 });
    repository.commit(published("queue", 3));
    const changed = await run(COMPOSE);
    assert.match(changed.stderr, /has changed since it was pinned/);
    assert.equal(changed.stdout, "");

    server.stop();
    const cached = await run(COMPOSE);
    assert.deepEqual(workersOf(cached), { shop: 1, queue: 2, vault: 1 });
    assert.match(cached.stderr, /Using the cached copy/);
    assert.ok(!holdsPassword(locked, changed, cached, filesIn(folder), filesIn(cache)));
  });

  it("takes ORK_REGISTRY with a password in it, and a path that is locked as written", async () => {
    const repository = gitRepository({ ...published("shop", 4), ...published("queue", 5) });
    const { url } = await serve(withPassword(repository.handle));
    const { run, folder } = project({});
    const path = relative(folder, repository.path);
    const registry = [{ katalog: { shop: null } }, { url: path, katalog: { queue: {} } }];
    const komposer = JSON.parse(filesIn(folder)["komposer.yaml"]);
    writeFiles(folder, { "komposer.yaml": JSON.stringify({ ...komposer, imports: { registry } }) });
    const env = { ORK_REGISTRY: `${url.replace("//", `//reader:${encodeURIComponent(PASSWORD)}@`)}/repo.git` };
    await run(["lock"], env);
    assert.deepEqual(workersOf(await run(COMPOSE, env)), { shop: 4, queue: 5 });
    const lock = readFileSync(join(folder, "ork.lock"), "utf8");
    assert.ok(lock.includes(`git+${path}#HEAD`) && lock.includes(`git+${url}/repo.git#HEAD`), lock);
  });

  it("gives one message for each fault, with the source and the cause", async () => {
    const local = gitRepository(published("shop", 1));
    const repository = gitRepository({
      ...published("shop", 1),
      "registry/katalogs/empty/notes.txt": "None",
      "registry/katalogs/nosy/katalog.yaml": JSON.stringify({
        apiVersion: "orkestra.orkspace.io/v1",
        kind: "Komposer",
        metadata: { name: "nosy" },
        imports: { registry: [{ url: local.path, katalog: { shop: {} } }] },
      }),
    });
    const url = `${(await serve(withPassword(repository.handle))).url}/repo.git`;
    const faults = [
      [{ url, katalog: { shop: {} } }, /import shop from "http.*repo.git": the server wants credentials/],
      [{ url, auth, katalog: { shop: { version: "v9" } } }, /has no tag, branch or commit "v9"/],
      [{ url, auth, katalog: { shop: { version: "--upload-pack=x" } } }, /"--upload-pack=x" is not a valid name/],
      [{ url, auth, katalog: { shop: { sha: "main" } } }, /"main" is not a commit/],
      [{ url, auth, katalog: { absent: {} } }, /has no folder "registry\/katalogs\/absent"/],
      [{ url, auth, katalog: { empty: {} } }, /katalogs\/empty has no katalog.yaml/],
      [{ url, auth, katalog: { nosy: {} } }, /remote content may not name local files/],
      [{ url, auth, katalog: { "../shop": {} } }, /not a valid name for a Katalog/],
      [{ url: "ext::true", katalog: { shop: {} } }, /"ext::true": there is no Git repository there/],
    ];
    assertFaults(await project({ registry: faults.map(([item]) => item) }).run(COMPOSE), faults);
  });
});
