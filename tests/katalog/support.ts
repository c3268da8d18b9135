import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Diagnostics, locate } from "../../src/katalog/diagnostics.ts";
import { loadKatalog } from "../support/loading.ts";

export const HEADER = "apiVersion: orkestra.orkspace.io/v1\nkind: Katalog\nmetadata: { name: test }\n";

/** A Katalog of one entry, whose further lines start at line 8, column 7. */
export function withEntry(...lines) {
  const rest = lines.map((line) => `      ${line}\n`).join("");
  return `${HEADER}spec:\n  crds:\n    - name: web\n      apiTypes: { kind: Website }\n${rest}`;
}

/** A Katalog with one entry a line, from line 6. */
export function withEntries(...entries) {
  return `${HEADER}spec:\n  crds:\n${entries.map((entry) => `    - { ${entry} }\n`).join("")}`;
}

export function linesOf(diagnostics) {
  return diagnostics.all.map(({ origin, severity, message, hint }) =>
    `${origin ? `${locate(origin)} ` : ""}${severity}: ${message}${hint ? ` | ${hint}` : ""}`
  );
}

export async function parse(text) {
  const diagnostics = new Diagnostics();
  const katalog = await loadKatalog([{ name: "k", text, directory: "/" }], diagnostics);
  return { katalog, entry: katalog.entries[0], lines: linesOf(diagnostics), failed: diagnostics.failed };
}

export async function parseClean(text) {
  const result = await parse(text);
  assert.deepEqual(result.lines, []);
  return result;
}

/** Exactly these diagnostics, in this order. */
export function assertLines(lines, ...patterns) {
  assert.equal(lines.length, patterns.length, lines.join("\n"));
  patterns.forEach((pattern, index) => assert.match(lines[index], pattern));
}

export async function inFolder(files, use) {
  const folder = mkdtempSync(join(tmpdir(), "ork-katalog-"));
  try {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content);
    }
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
