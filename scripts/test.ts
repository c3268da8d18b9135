// Usage: deno task test [--node] [FILE or FOLDER…], or deno task test --serve
import { spawn } from "node:child_process";
import { mkdir, readdir, readFile, stat, symlink, writeFile } from "node:fs/promises";
import { constants } from "node:os";
import { delimiter, join } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";
import { whenAborted } from "../src/common/clock.ts";
import { codeOf, messageOf, UserError } from "../src/common/errors.ts";
import type { ControlPlane } from "../src/sandbox/control-plane.ts";
import { CONTROL_PLANE_PACKAGES, type ProgramPackage } from "../src/sandbox/packages.ts";
import { findPrograms } from "../src/sandbox/programs.ts";
import { startSandbox } from "../src/sandbox/sandbox.ts";

const JOBS = 3;

const TOOLS: ProgramPackage[] = [
  { conda: "kubernetes-helm", programs: ["helm"], versionArguments: ["version", "--short"], minimumVersion: [3, 8] },
  { conda: "oras", programs: ["oras"], versionArguments: ["version"], minimumVersion: [1, 0] },
];
const NODE: ProgramPackage = {
  conda: "nodejs=22",
  programs: ["node"],
  versionArguments: ["--version"],
  minimumVersion: [22, 19],
};

async function main(signal: AbortSignal): Promise<number> {
  const { values, positionals } = parseArgs({
    options: { node: { type: "boolean", default: false }, serve: { type: "boolean", default: false } },
    allowPositionals: true,
  });
  const files = values.serve ? [] : await testFiles(positionals.length > 0 ? positionals : ["tests"]);
  const options = { signal, progress: (message: string) => console.error(message) };
  const programs = await findPrograms([...CONTROL_PLANE_PACKAGES, ...(values.node ? [NODE] : [])], options);
  // Tests that need a missing tool fail by themselves, and the rest can still run.
  const tools = await findPrograms(TOOLS, options).catch((error) => console.error(messageOf(error)));
  const plane = await startSandbox({ ...options, auditLog: true });
  try {
    const { clusterFile, bin } = await share(plane, { ...programs, ...tools });
    const died = plane.exited.then((reason) => console.error(`The shared control plane failed: ${reason}`));
    if (values.serve) {
      console.log(`export ORK_TEST_CLUSTER=${shellQuote(clusterFile)} PATH=${shellQuote(bin)}:"$PATH"`);
      await Promise.race([whenAborted(signal), died]);
      return signal.aborted ? 0 : 1;
    }
    const report = join(plane.directory, "junit.xml");
    const env = { ORK_TEST_CLUSTER: clusterFile, PATH: `${bin}${delimiter}${process.env.PATH ?? ""}` };
    const command = values.node ? nodeCommand(join(bin, "node"), report) : denoCommand(report);
    const code = await run([...command, ...files], env, Promise.race([whenAborted(signal), died]));
    const { passed, failed } = countResults(await readFile(report, "utf8").catch(() => ""));
    // A file that cannot load, or a run that was cut short, fails without a failed case in the report.
    console.log(`${passed} passed, ${code === 0 ? failed : Math.max(failed, 1)} failed`);
    return code;
  } finally {
    await plane.stop();
  }
}

async function testFiles(paths: readonly string[]): Promise<string[]> {
  const files: string[] = [];
  for (const path of paths) {
    const found = await stat(path).catch(() => undefined);
    if (!found) throw new UserError(`No such test file or folder: "${path}"`);
    if (!found.isDirectory()) files.push(path);
    else {
      const names = (await readdir(path, { recursive: true })).filter((name) => name.endsWith(".test.ts"));
      if (names.length === 0) throw new UserError(`"${path}" holds no *.test.ts file`);
      files.push(...names.sort().map((name) => join(path, name)));
    }
  }
  return files;
}

/** Writes what test files need to find the cluster, and one folder that holds exactly the chosen programs. */
async function share(plane: ControlPlane, programs: Record<string, string>) {
  const clusterFile = join(plane.directory, "cluster.json");
  await writeFile(clusterFile, JSON.stringify(plane), { mode: 0o600 });
  const bin = join(plane.directory, "bin");
  await mkdir(bin);
  for (const [name, path] of Object.entries(programs)) await symlink(path, join(bin, name));
  return { clusterFile, bin };
}

function denoCommand(report: string): string[] {
  const deno = process.versions.deno ? process.execPath : "deno";
  return [deno, "test", "-A", "--no-check", "--parallel", `--junit-path=${report}`];
}

function nodeCommand(node: string, report: string): string[] {
  const reporters = Object.entries({ spec: "stdout", junit: report })
    .flatMap(([name, destination]) => [`--test-reporter=${name}`, `--test-reporter-destination=${destination}`]);
  return [node, "--test", `--test-concurrency=${JOBS}`, ...reporters];
}

function run([program = "", ...args]: string[], env: Record<string, string>, cancel: Promise<void>): Promise<number> {
  const child = spawn(program, args, { stdio: "inherit", env: { DENO_JOBS: `${JOBS}`, ...process.env, ...env } });
  cancel.then(() => child.kill("SIGTERM"));
  return new Promise((resolve, reject) => {
    child.once("error", reject);
    child.once("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGTERM"]));
  });
}

/** Counts each `it` in a JUnit report. Deno also lists suites as cases, which count only if they fail by themselves. */
function countResults(xml: string): { passed: number; failed: number } {
  const cases = xml.split("<testcase ").slice(1).map((text) => ({
    name: /name="([^"]*)"/.exec(text)?.[1] ?? "",
    failed: /<(failure|error)\b/.test(text),
    skipped: text.includes("<skipped"),
  }));
  const counts = { passed: 0, failed: 0 };
  for (const { name, failed, skipped } of cases) {
    const prefix = `${name} &gt; `;
    const steps = cases.filter((other) => other.name.startsWith(prefix));
    if (failed && !steps.some((step) => step.failed)) counts.failed++;
    if (!failed && !skipped && steps.length === 0) counts.passed++;
  }
  return counts;
}

function shellQuote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

const interrupt = new AbortController();
for (const name of ["SIGINT", "SIGTERM"] as const) {
  process.on(name, () => interrupt.abort(new UserError("Interrupted")));
}
process.exit(
  await main(interrupt.signal).catch((error) => {
    const expected = error instanceof UserError || codeOf(error)?.startsWith("ERR_PARSE_ARGS");
    console.error(expected ? messageOf(error) : error);
    return 1;
  }),
);
