// Usage: deno task record:upgrade CHECKOUT FOLDER [SCENARIO…]
// Records what a checkout's `ork` leaves in a cluster, for tests/upgrade. The checkout needs its dependencies.
import { execFileSync } from "node:child_process";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import process from "node:process";
import { UserError } from "../src/common/errors.ts";
import { runScript } from "./bench/support/script.ts";
import { formatFixture } from "./upgrade/fixture.ts";
import { record } from "./upgrade/record.ts";
import { scenariosOf } from "./upgrade/scenarios.ts";

await runScript(async (signal) => {
  const [path, folder, ...names] = process.argv.slice(2);
  if (!path || !folder) throw new UserError("Usage: deno task record:upgrade CHECKOUT FOLDER [SCENARIO…]");
  const checkout = resolve(path);
  const commit = execFileSync("git", ["-C", checkout, "rev-parse", "HEAD"], { encoding: "utf8" }).trim();
  const examples = join(checkout, "katalogs");
  const folders = (await readdir(examples, { withFileTypes: true })).filter((entry) => entry.isDirectory());
  const scenarios = scenariosOf(examples, folders.map(({ name }) => name));
  const unknown = names.find((name) => !scenarios.has(name));
  if (unknown) throw new UserError(`No scenario "${unknown}". There are: ${[...scenarios.keys()].join(", ")}`);
  await mkdir(folder, { recursive: true });
  for (const name of names.length > 0 ? names : scenarios.keys()) {
    const recording = await record(checkout, scenarios.get(name)!, signal);
    await writeFile(join(folder, `${name}.json`), formatFixture({ commit, ...recording }));
    console.log(`Recorded ${name}`);
  }
  return true;
});
