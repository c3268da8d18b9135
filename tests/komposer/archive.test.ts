import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { lstatSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { gzipSync } from "node:zlib";
import { Unpacking, writeFiles } from "../../src/komposer/sources/archive.ts";
import { filesIn, folderWith, tarOf } from "./oci-support.ts";

const link = (path, linkpath) => ({ path, linkpath, type: "SymbolicLink" });
const hardLink = (path, linkpath) => ({ path, linkpath, type: "Link" });

async function extractArchive(archive, into) {
  const unpacking = new Unpacking();
  await unpacking.addArchive(archive);
  await writeFiles(unpacking.finish(), into);
}

describe("unpacking an archive", () => {
  it("unpacks what tar made, with long names", async () => {
    const files = { "a.yaml": "a", [`deep/${"é".repeat(90)}.txt`]: "b", empty: "" };
    const archive = join(folderWith(), "a.tgz");
    execFileSync("tar", ["-czf", archive, "-C", folderWith(files), "."]);
    const into = folderWith();
    await extractArchive(readFileSync(archive), into);
    assert.deepEqual(filesIn(into), files);
  });

  it("turns links that stay inside into copies, and drops those that lead nowhere", async () => {
    const into = folderWith();
    const links = [link("b", "d/a"), link("e", "d"), hardLink("c", "d/a"), link("d/f", "../b"), link("g", "none")];
    await extractArchive(tarOf([{ path: "d/a", text: "x" }, ...links]), into);
    assert.deepEqual(filesIn(into), { "d/a": "x", b: "x", c: "x", "d/f": "x", "e/a": "x", "e/f": "x" });
    assert.ok(lstatSync(join(into, "b")).isFile());
  });

  it("refuses a hostile or broken archive before it writes anything", async () => {
    const outer = folderWith({ secret: "kept" });
    const into = join(outer, "into");
    mkdirSync(into);
    const many = (count, make) => Array.from({ length: count }, (_, index) => make(`f${index}`));
    const cases = [
      [[{ path: "../secret" }], /path "..\/secret" leads outside/],
      [[{ path: "a/../../secret" }], /leads outside/],
      [[{ path: "..\\secret" }], /leads outside/],
      [[{ path: join(outer, "secret") }], /leads outside/],
      [[{ path: "../made/", type: "Directory" }], /leads outside/],
      [[link("up", ".."), { path: "up/secret" }], /link "up" leads outside/],
      [[link("up", outer), { path: "up/secret" }], /link "up" leads outside/],
      [[hardLink("h", "../secret")], /link "h" leads outside/],
      [[link("a/self", ".."), link("a/self/up", "..")], /loop/],
      [[link("a", "b"), link("b", "a")], /loop/],
      [[{ path: "pipe", type: "FIFO" }], /neither a file nor a folder/],
      [[{ path: "a" }, { path: "a/b" }], /"a" is both a file and a folder/],
      [many(10_001, (path) => ({ path })), /limit of 10000/],
      [[{ path: "big", text: "x".repeat(2 ** 20) }, ...many(65, (path) => link(path, "big"))], /limit of 64 MiB/],
    ].map(([entries, message]) => [tarOf([{ path: "first", text: "1" }, ...entries]), message]);
    const whole = tarOf([{ path: "a", text: "x".repeat(2000) }]);
    cases.push(
      [gzipSync(Buffer.alloc(65 * 2 ** 20), { level: 1 }), /limit of 64 MiB/],
      [Buffer.from("<html>Sign in</html>"), /not a valid tar archive/],
      [whole.subarray(0, 1024), /not a valid tar archive/],
      [gzipSync(whole).subarray(0, 40), /not a valid tar archive/],
    );
    for (const [archive, message] of cases) {
      await assert.rejects(extractArchive(archive, into), message);
      assert.deepEqual(readdirSync(outer, { recursive: true }).sort(), ["into", "secret"]);
      assert.deepEqual(filesIn(outer), { secret: "kept" });
    }
  });
});
