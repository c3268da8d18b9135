// Times the offline commands from the bundled build, on the runtime that runs this script.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import process from "node:process";
import { bundle, ROOT } from "../build/bundle.ts";
import { runScript } from "./support/script.ts";
import { describeMachine, percentile } from "./support/statistics.ts";

const TARGET_MS = 300;
const RUNS = 21;
const BUNDLE = join(ROOT, "dist", "ork.mjs");
const RUNTIME_FLAGS = process.versions.deno ? ["run", "-A", "--no-config"] : [];

function time(args: readonly string[]): number {
  const start = performance.now();
  execFileSync(process.execPath, [...RUNTIME_FLAGS, BUNDLE, ...args], { cwd: join(ROOT, "katalogs", "website") });
  return performance.now() - start;
}

await runScript(async () => {
  await bundle("cli.ts", BUNDLE, { isProgram: true });
  process.stdout.write(`${describeMachine()}\n`);
  const medians = [["validate"], ["render", "--cr", "cr.yaml"]].map((args) => {
    const samples = Array.from({ length: RUNS }, () => time(args));
    const [median, slowest] = [percentile(samples, 50), percentile(samples, 100)];
    process.stdout.write(
      `ork ${args[0]}: median ${median.toFixed(0)} ms, slowest ${slowest.toFixed(0)} ms of ${RUNS} runs\n`,
    );
    return median;
  });
  return medians.every((median) => median <= TARGET_MS);
});
