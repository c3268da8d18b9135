import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { failuresOf, KATALOG, noteCase, withKatalog, write } from "./support.ts";

const SNAPSHOT = "{ snapshot: true }";
const UPDATE = { update: true };

function stored(folder) {
  return readFileSync(join(folder, "a.snap.yaml"), "utf8");
}

describe("a snapshot", () => {
  it("holds where only a Job has a random value", async () => {
    await withKatalog(async (folder) => {
      const job = 'jobs: [{ once: true, image: seed, env: { TOKEN: "{{ randAlphaNum 16 }}" } }]';
      write(folder, "katalog.yaml", KATALOG.replace(/secrets:\n.*/, job));
      assert.deepEqual(await failuresOf(folder, noteCase(SNAPSHOT), UPDATE), []);
      assert.deepEqual(await failuresOf(folder, noteCase(SNAPSHOT)), []);
    });
  });

  it("fails until it is written, then holds despite random values and line ends, and shows a change", () =>
    withKatalog(async (folder) => {
      assert.match((await failuresOf(folder, noteCase(SNAPSHOT)))[0].message, /has no snapshot/);
      assert.ok(!existsSync(join(folder, "a.snap.yaml")));
      assert.deepEqual(await failuresOf(folder, noteCase(SNAPSHOT), UPDATE), []);
      assert.match(stored(folder), /digit: "?'?<random>/);
      write(folder, "a.snap.yaml", stored(folder).replaceAll("\n", "\r\n"));
      for (let run = 0; run < 5; run++) assert.deepEqual(await failuresOf(folder, noteCase(SNAPSHOT)), []);
      const [{ diff }] = await failuresOf(folder, noteCase(SNAPSHOT, "{ text: ho }"));
      assert.match(diff, /^- +text: hi\n\+ +text: ho$/m);
    }));

  it("stays through an update while its case fails, and goes with its case", () =>
    withKatalog(async (folder) => {
      await failuresOf(folder, noteCase(SNAPSHOT), UPDATE);
      const before = stored(folder);
      assert.equal((await failuresOf(folder, noteCase(SNAPSHOT, "{ size: 10 }"), UPDATE)).length, 1);
      assert.equal((await failuresOf(folder, noteCase("{ snapshoot: true }"), UPDATE)).length, 1);
      assert.equal(stored(folder), before);
      await failuresOf(folder, noteCase("{ denied: false }"), UPDATE);
      assert.ok(!existsSync(join(folder, "a.snap.yaml")));
    }));

  it("of a denial outlasts a move of the Katalog's lines", () =>
    withKatalog(async (folder) => {
      const denied = noteCase("{ snapshot: true, denied: true }", "{}", "a note", "kube-system");
      await failuresOf(folder, denied, UPDATE);
      assert.match(stored(folder), /restrictedNamespaces/);
      write(folder, "katalog.yaml", `\n\n${KATALOG}`);
      assert.deepEqual(await failuresOf(folder, denied), []);
    }));

  it("that is damaged is reported, and an update replaces it", () =>
    withKatalog(async (folder) => {
      write(folder, "a.snap.yaml", "a note: [\n");
      assert.match((await failuresOf(folder, noteCase(SNAPSHOT)))[0].at, /^a\.snap\.yaml:/);
      await failuresOf(folder, noteCase(SNAPSHOT), UPDATE);
      assert.deepEqual(await failuresOf(folder, noteCase(SNAPSHOT)), []);
    }));
});
