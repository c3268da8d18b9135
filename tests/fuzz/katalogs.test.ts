import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import * as fc from "fast-check";
import { parse } from "yaml";
import { load } from "../../src/load/load.ts";
import { stringifyJson } from "../../src/common/json.ts";
import { Diagnostics, formatDiagnostic } from "../../src/katalog/diagnostics.ts";
import { assertClear, fuzz, mutatedJson, mutatedText } from "./support.ts";

const PIECES = [..."[]{}:#|>'\"\t\n", "- ", "? ", "&a ", "*a", "<<: ", "!!binary ", "---\n", "{{", "  ", "9", ".a"];

function damagedExamples(damage) {
  return fc.oneof(...["website", "versioned-website", "postgres", "governance", "backup"].map((name) => {
    const directory = fileURLToPath(new URL(`../../katalogs/${name}`, import.meta.url));
    const text = damage(readFileSync(`${directory}/katalog.yaml`, "utf8"));
    return fc.record({ name: fc.constant("katalog.yaml"), directory: fc.constant(directory), text });
  }));
}

async function assertLoadsOrExplains(source) {
  const diagnostics = new Diagnostics();
  await load([source], { offline: true, env: {} }, diagnostics);
  for (const found of diagnostics.all) assertClear(formatDiagnostic(found));
}

describe("a Katalog", () => {
  it("with damaged text loads or gets diagnostics", async () => {
    await fuzz(120, damagedExamples((text) => mutatedText([text], PIECES, 2000)), assertLoadsOrExplains);
  });

  it("with missing and wrong values loads or gets diagnostics", async () => {
    const sources = damagedExamples((text) => mutatedJson([parse(text)]).map((value) => stringifyJson(value)));
    await fuzz(250, sources, assertLoadsOrExplains);
  });
});
