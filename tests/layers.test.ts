// Holds the source to the table of folders in docs/architecture.md.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import { topologicalOrder } from "../src/common/graph.ts";

const SOURCE = fileURLToPath(new URL("../src", import.meta.url));
const PAGE = readFileSync(join(SOURCE, "../docs/architecture.md"), "utf8");

const rows = PAGE.split("## Folders")[1].split("\n## ")[0].split("\n").filter((line) => line.startsWith("| `"));
const rowOf = new Map(
  rows.flatMap((line, row) => [...line.split("|")[1].matchAll(/`(.+?)`/g)].map(([, name]) => [name, row])),
);

/** Imports of types, and dynamic ones, count too. */
const imports = new Map(
  readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith(".ts")).map((file) => {
    const { importedFiles } = ts.preProcessFile(readFileSync(join(SOURCE, file), "utf8"));
    const own = importedFiles.filter(({ fileName }) => fileName.startsWith("."));
    return [file, own.map(({ fileName }) => relative(SOURCE, join(SOURCE, dirname(file), fileName)))];
  }),
);

function folderOf(file) {
  return file.split("/").slice(0, file.startsWith("tools/") ? 2 : 1).join("/");
}

describe("the source", () => {
  it("has exactly the folders that the architecture page lists", () => {
    assert.deepEqual([...new Set([...imports.keys()].map(folderOf))].sort(), [...rowOf.keys()].sort());
  });

  it("imports only from a file's own folder, and from the rows above it", () => {
    const isAllowed = (from, to) => from === to || rowOf.get(to) < rowOf.get(from);
    const breaks = [...imports].flatMap(([file, targets]) =>
      targets.filter((target) => !isAllowed(folderOf(file), folderOf(target))).map((target) => `${file} → ${target}`)
    );
    assert.deepEqual(breaks, []);
  });

  it("has no files that import each other in a circle", () => {
    assert.equal(
      topologicalOrder([...imports.keys()], (file) => imports.get(file) ?? []).cycle?.join(" → "),
      undefined,
    );
  });

  it("has every file that the architecture page links to", () => {
    const linked = [...PAGE.matchAll(/\]\(\.\.\/src\/(.+?)\)/g)].map(([, file]) => file);
    assert.ok(linked.length > 0);
    assert.deepEqual(linked.filter((file) => !imports.has(file)), []);
  });
});
