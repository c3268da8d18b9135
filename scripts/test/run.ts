// Runs batches of test files side by side, each in a process of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, open, readFile, writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Batch } from "./batches.ts";
import { countResults, type Counts } from "./junit.ts";

/** More than the cores, because a test waits for the control plane about half of the time. */
const JOBS = Math.min(availableParallelism() + 2, 8);
const CONFIG = fileURLToPath(new URL("../../deno.json", import.meta.url));

export interface RunOptions {
  /** The folder that holds `deno` and `node`. */
  bin: string;
  /** For reports and output. */
  directory: string;
  env: Record<string, string>;
  signal: AbortSignal;
}

export async function runBatches(batches: readonly Batch[], options: RunOptions): Promise<Counts> {
  const total = { passed: 0, failed: 0 };
  const failures: string[] = [];
  async function work(queue: Batch[]): Promise<void> {
    while (queue.length > 0 && !options.signal.aborted) {
      const batch = queue.shift()!;
      const { passed, failed } = await runBatch(batch, batches.length === 1, options);
      total.passed += passed;
      total.failed += failed;
      if (failed > 0) failures.push(`${failed} failed in ${describe(batch)}`);
    }
  }
  const busy = batches.filter(({ isIdle }) => !isIdle);
  const idle = batches.filter(({ isIdle }) => isIdle);
  await Promise.all([...Array.from({ length: JOBS }, () => work(busy)), ...idle.map((batch) => work([batch]))]);
  for (const failure of failures) console.log(failure);
  return { ...total, failed: Math.max(total.failed, Number(options.signal.aborted)) };
}

/** Unless it runs alone, its output is printed when it ends, so that it stays in one piece. */
async function runBatch(batch: Batch, isAlone: boolean, { bin, directory, env, signal }: RunOptions): Promise<Counts> {
  const folder = await mkdtemp(join(directory, "batch-"));
  const [report, outputFile] = [join(folder, "junit.xml"), join(folder, "output")];
  // Both runtimes load the source anew for each file that they are given, so they get one that imports them all.
  const entry = join(folder, "batch.mjs");
  await writeFile(entry, batch.files.map((file) => `import ${JSON.stringify(pathToFileURL(file).href)};\n`).join(""));
  const args = [...batch.runtime === "deno" ? denoArguments(report) : nodeArguments(report), entry];
  // Not a pipe, which a process that a test left behind would keep open.
  const output = await open(outputFile, "w");
  const startedAt = performance.now();
  const child = spawn(join(bin, batch.runtime), args, {
    stdio: isAlone ? "inherit" : ["ignore", output.fd, output.fd],
    env: { ...process.env, ...env },
  });
  const kill = () => child.kill("SIGTERM");
  if (signal.aborted) kill();
  signal.addEventListener("abort", kill);
  const [code] = await once(child, "exit");
  signal.removeEventListener("abort", kill);
  await output.close();
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  if (!isAlone) console.log(`# ${describe(batch)}, in ${seconds} s\n${await readFile(outputFile, "utf8")}`);
  const { passed, failed } = countResults(await readFile(report, "utf8").catch(() => ""));
  // A file that cannot load, or a run that was cut short, fails without a failed case in the report.
  return { passed, failed: Math.max(failed, Number(code !== 0)) };
}

function denoArguments(report: string): string[] {
  return ["test", "-A", "--no-check", `--config=${CONFIG}`, `--junit-path=${report}`];
}

function nodeArguments(report: string): string[] {
  const reporters = Object.entries({ spec: "stdout", junit: report })
    .flatMap(([name, destination]) => [`--test-reporter=${name}`, `--test-reporter-destination=${destination}`]);
  return ["--test", ...reporters];
}

function describe({ runtime, files }: Batch): string {
  return `${files.join(" ")} under ${runtime === "deno" ? "Deno" : "Node"}`;
}
