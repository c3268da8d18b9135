import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { Downloader } from "../../src/komposer/downloads.ts";
import { SourceError } from "../../src/komposer/sources/download.ts";
import { httpDownload } from "../../src/komposer/sources/http.ts";
import { eventually } from "../support/eventually.ts";
import { entriesOf, katalog, komposer, serve, workspace } from "./url-server.ts";

function open({ folder, cache }, { env, ...options } = {}) {
  const sources = [join(folder, "komposer.yaml")];
  return new Downloader({ sources, env: { ORK_CACHE_DIR: cache, ...env }, diagnostics: new Diagnostics(), ...options });
}

function download(key, fill) {
  return { key, fetch: async (into) => await fill(into) };
}

function holding(key, text) {
  return download(key, (into) => writeFileSync(join(into, "file"), text));
}

function textIn(folder) {
  return readFileSync(join(folder, "file"), "utf8");
}

describe("the cache", () => {
  it("gives what was last fetched when offline, but never damaged content, which a fetch repairs", async () => {
    const space = workspace();
    const offline = () => open(space, { offline: true }).obtain(holding("a", "unfetched"));
    await assert.rejects(offline(), /it is not in the cache, and --offline forbids fetching it/);
    await open(space).obtain(holding("a", "old"));
    const folder = await open(space).obtain(holding("a", "new"));
    assert.equal(textIn(await offline()), "new");
    writeFileSync(join(folder, "file"), "damaged");
    await assert.rejects(offline(), /not in the cache/);
    assert.equal(textIn(await open(space).obtain(holding("a", "new"))), "new");
  });

  it("has fixed digests and private modes, and drops links that lead outside", async () => {
    const space = workspace({ outside: "local" });
    const downloads = open(space);
    const { url } = await serve({ "/a": "text" });
    await downloads.obtain(httpDownload(`${url}/a`));
    const folder = await downloads.obtain(download("tree", (into) => {
      mkdirSync(join(into, "sub"));
      writeFileSync(join(into, "sub/file"), "text");
      symlinkSync("sub/file", join(into, "inside"));
      symlinkSync(join(space.folder, "outside"), join(into, "absolute"));
      symlinkSync("../../../outside", join(into, "relative"));
      symlinkSync("..", join(into, "up"));
    }));
    assert.deepEqual(readdirSync(folder).sort(), ["inside", "sub"]);
    assert.deepEqual([...downloads.pins.values()], [
      "sha256:33b32dbf16a8865d3bd541b1d3a3856f7d44ffa48aff376f0f6bfebf5623cef2",
      "sha256:ea6aaeb6f16f773fa03c59355d253d3ef8f6f21687f2441dd7e91d04a61c2826",
    ]);
    for (const name of ["", ...readdirSync(space.cache, { recursive: true })]) {
      assert.equal(statSync(join(space.cache, name)).mode & 0o077, 0, name);
    }
  });

  it("is shared by concurrent processes, and moves to a temporary folder if it can't be written", async () => {
    const { url } = await serve({ "/a": katalog("a") });
    const space = workspace({ "komposer.yaml": komposer(`${url}/a`) });
    const env = { ORK_CACHE_DIR: join(space.folder, "komposer.yaml/cache"), TMPDIR: space.folder };
    const results = await Promise.all([1, 2, 3].map(() => space.run(["compose", "-o", "json"], env)));
    assert.deepEqual(results.map((result) => entriesOf(result).length), [1, 1, 1]);
    const roots = readdirSync(space.folder).filter((name) => name.startsWith("orkestra-cache-"));
    assert.equal(roots.length, 1);
    assert.deepEqual(["content", "staging"].map((part) => readdirSync(join(space.folder, roots[0], part)).length), [
      1,
      0,
    ]);
  });
});

describe("downloads", () => {
  it("run eight at a time, and once for each key", async () => {
    const downloads = open(workspace());
    const gate = Promise.withResolvers();
    const seen = { started: 0, running: 0, most: 0 };
    async function fill() {
      seen.started++;
      seen.most = Math.max(seen.most, ++seen.running);
      await gate.promise;
      seen.running--;
    }
    const all = Array.from({ length: 40 }, (_, index) => downloads.obtain(download(`${index % 20}`, fill)));
    await eventually(() => assert.ok(seen.running >= 8));
    gate.resolve();
    await Promise.all(all);
    assert.deepEqual(seen, { started: 20, running: 0, most: 8 });
  });

  it("are retried in an empty folder, but only after a transient error", async () => {
    const downloads = open(workspace());
    const attempts = { true: 0, false: 0 };
    const failingOnce = (transient) =>
      download(`${transient}`, (into) => {
        writeFileSync(join(into, `${++attempts[transient]}`), "");
        if (attempts[transient] === 1) throw new SourceError("failed", { transient });
      });
    assert.deepEqual(readdirSync(await downloads.obtain(failingOnce(true))), ["2"]);
    await assert.rejects(downloads.obtain(failingOnce(false)), /failed/);
    assert.deepEqual(attempts, { true: 2, false: 1 });
  });

  it("end at the deadline, on a signal, and at the total size limit", async () => {
    const space = workspace();
    const stop = new AbortController();
    const { url } = await serve({ "/silent": () => {}, "/stop": () => stop.abort(new Error("stopped")) });
    const within = (timeout) =>
      open(space, { env: { ORK_FETCH_TIMEOUT: timeout } }).obtain(httpDownload(`${url}/silent`));
    await assert.rejects(within("10ms"), /did not finish within 200ms/);
    await assert.rejects(within("10"), /ORK_FETCH_TIMEOUT must be a duration/);
    await assert.rejects(open(space, { signal: stop.signal }).obtain(httpDownload(`${url}/stop`)), /stopped/);
    const downloads = open(space);
    const half = (key) =>
      download(key, (into) => {
        writeFileSync(join(into, key), "");
        truncateSync(join(into, key), 2 ** 27 + 1);
      });
    await downloads.obtain(half("a"));
    await assert.rejects(downloads.obtain(half("b")), /together are larger than the limit of 256 MiB/);
  });
});
