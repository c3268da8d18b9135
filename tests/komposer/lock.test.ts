import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { httpDownload } from "../../src/komposer/sources/http.ts";
import { lockPlaceOf, readLock, writePins } from "../../src/komposer/lock.ts";
import { answer, entriesOf, errorsOf, katalog, komposer, serve, workspace } from "./url-server.ts";

const COMPOSE = ["compose", "-o", "json"];

describe("ork lock", () => {
  it("refuses changed and unpinned content, and stands in for a source that is down", async () => {
    const { url, routes } = await serve({ "/a": katalog("a", { workers: 1 }), "/b": katalog("b") });
    const space = workspace({ "komposer.yaml": komposer(`${url}/a`) });
    assert.equal((await space.run(["lock"])).stdout, `Added ${url}/a\nPinned 1 remote source in "ork.lock"\n`);
    routes["/a"] = katalog("a", { workers: 2 });
    space.write("wider.yaml", komposer(`${url}/a`, `${url}/b`));
    assert.deepEqual(errorsOf(await space.run([...COMPOSE, "-f", "wider.yaml"])), [
      `Cannot import "${url}/a": its content has changed since it was pinned in ork.lock. Run "ork lock" to accept the change`,
      `Cannot import "${url}/b": it is not pinned in ork.lock. Run "ork lock" to pin it`,
    ]);
    routes["/a"] = answer(401);
    assert.match(errorsOf(await space.run(COMPOSE))[0], /401/);
    routes["/a"] = answer(502);
    const down = await space.run(COMPOSE);
    assert.equal(entriesOf(down)[0].workers, 1);
    assert.equal(
      down.stderr.trim(),
      `warning: Using the cached copy of "${url}/a": the server answered 502 Bad Gateway`,
    );
    const lock = space.read("ork.lock");
    assert.match(errorsOf(await space.run(["lock"]))[0], /502/);
    assert.equal(space.read("ork.lock"), lock);
    rmSync(space.cache, { recursive: true });
    assert.match(errorsOf(await space.run([...COMPOSE, "--offline"]))[0], /its pinned content is not in the cache/);
  });

  it("keeps each Komposer's own pins in one file", async () => {
    const { url, routes, requests } = await serve({ "/a": katalog("a", { workers: 1 }) });
    const space = workspace({ "staging.yaml": komposer(`${url}/a`), "production.yaml": komposer(`${url}/a`) });
    await Promise.all(["staging.yaml", "production.yaml"].map((name) => space.run(["lock", "-f", name])));
    routes["/a"] = katalog("a", { workers: 2 });
    assert.match((await space.run(["lock", "-f", join(space.folder, "staging.yaml")])).stdout, /^Updated /);
    assert.match(errorsOf(await space.run([...COMPOSE, "-f", "production.yaml"]))[0], /has changed/);
    requests.length = 0;
    assert.equal(entriesOf(await space.run([...COMPOSE, "--offline", "-f", "production.yaml"]))[0].workers, 1);
    assert.equal(entriesOf(await space.run([...COMPOSE, "--offline", "-f", "staging.yaml"]))[0].workers, 2);
    assert.deepEqual(requests, []);
  });

  it("writes nothing for a faulty Katalog, or over a file that it can't read", async () => {
    const { url } = await serve({ "/a": katalog("a", { workers: "many" }) });
    const space = workspace({ "komposer.yaml": komposer(`${url}/a`) });
    assert.match(errorsOf(await space.run(["lock"]))[0], /workers/);
    assert.equal(existsSync(join(space.folder, "ork.lock")), false);
    space.write("ork.lock", '{"version": 2}');
    for (const args of [["lock"], COMPOSE]) {
      assert.match(errorsOf(await space.run(args))[0], /ork.lock" has format 2, but this ork reads only format 1/);
    }
    assert.equal(space.read("ork.lock"), '{"version": 2}');
  });
});

describe("the lock file", () => {
  const [one, two] = ["1", "2"].map((digit) => `sha256:${digit.repeat(64)}`);

  it("has a fixed, sorted format, whichever of two concurrent writers is first", async () => {
    const space = workspace();
    const placeOf = (...names) => lockPlaceOf(names.map((name) => join(space.folder, name)));
    const withQuery = httpDownload("https://example.com/b.yaml?ref=main").key;
    await Promise.all([
      writePins(placeOf("staging.yaml"), new Map([[withQuery, two], ["https://example.com/a.yaml", one]])),
      writePins(placeOf("production.yaml", "more/extra.yaml"), new Map([["https://example.com/a.yaml", two]])),
    ]);
    assert.equal(
      space.read("ork.lock"),
      `{
  "version": 1,
  "pins": {
    "more/extra.yaml + production.yaml": {
      "https://example.com/a.yaml": "${two}"
    },
    "staging.yaml": {
      "https://example.com/a.yaml": "${one}",
      "https://example.com/b.yaml?query-d17c147720e9a597eb192148": "${two}"
    }
  }
}
`,
    );
    assert.deepEqual(readdirSync(space.folder), ["ork.lock"]);
  });

  it("is refused when damaged", async () => {
    const space = workspace();
    for (
      const text of ["", "<<<<<<< HEAD", "null", '{"version":1}', '{"version":1,"pins":{"a":{"b":"sha256:../x"}}}']
    ) {
      space.write("ork.lock", text);
      await assert.rejects(readLock(join(space.folder, "ork.lock")), /is damaged: .*delete it and run "ork lock"/);
    }
  });
});
