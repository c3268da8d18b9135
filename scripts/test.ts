// Usage: deno task test [--node] [FILE or FOLDER…], or deno task test --serve
import { execFile, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, symlink, writeFile } from "node:fs/promises";
import { constants, homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import process from "node:process";
import { parseArgs, promisify } from "node:util";
import { whenAborted } from "../src/common/clock.ts";
import { codeOf, messageOf, UserError } from "../src/common/errors.ts";
import { shellWord } from "../src/common/shell.ts";
import type { ControlPlane } from "../src/sandbox/control-plane.ts";
import { CONTROL_PLANE_PACKAGES, type ProgramPackage } from "../src/sandbox/packages.ts";
import { findPrograms } from "../src/sandbox/programs.ts";
import { startSandbox } from "../src/sandbox/sandbox.ts";
import { buildProgram } from "./build/dist.ts";

const JOBS = 3;

const TOOLS: ProgramPackage[] = [
  { conda: "kubernetes-helm", programs: ["helm"], versionArguments: ["version", "--short"], minimumVersion: [3, 8] },
  { conda: "oras", programs: ["oras"], versionArguments: ["version"], minimumVersion: [1, 0] },
  { conda: "actionlint", programs: ["actionlint"], versionArguments: ["--version"], minimumVersion: [1, 7] },
];
const NODE: ProgramPackage = {
  conda: "nodejs=22",
  programs: ["node"],
  versionArguments: ["--version"],
  minimumVersion: [22, 19],
};

/** A program that conda-forge doesn't have. */
interface SystemProgram {
  program: string;
  debian: string;
  /** Installing its package would enable a service, so the one program is unpacked into the cache instead. */
  isService?: boolean;
}

const SYSTEM_PROGRAMS: SystemProgram[] = [{ program: "docker-registry", debian: "docker-registry", isService: true }, {
  program: "chromium",
  debian: "chromium",
}];

async function main(signal: AbortSignal): Promise<number> {
  const { values, positionals } = parseArgs({
    options: { node: { type: "boolean", default: false }, serve: { type: "boolean", default: false } },
    allowPositionals: true,
  });
  const files = values.serve ? [] : await testFiles(positionals.length > 0 ? positionals : ["tests"]);
  const options = { signal, progress: (message: string) => console.error(message) };
  const programs = await findPrograms([...CONTROL_PLANE_PACKAGES, NODE], options);
  // Tests that need a missing tool fail by themselves, and the rest can still run.
  const tools = await findPrograms(TOOLS, options).catch((error) => console.error(messageOf(error)));
  const system: Record<string, string> = {};
  for (const wanted of SYSTEM_PROGRAMS) {
    await findSystemProgram(wanted, signal).then((path) => system[wanted.program] = path, (error) => {
      signal.throwIfAborted();
      const cause = messageOf(error).trim().split("\n").at(-1);
      console.error(`Cannot install ${wanted.program}, so its tests will fail until it is on PATH: ${cause}`);
    });
  }
  // The Go programs take a third of the suite's CPU, and much of that goes on collecting garbage.
  process.env.GOGC ??= "400";
  process.env.GOMEMLIMIT ??= "2GiB";
  const plane = await startSandbox({ ...options, auditLog: true });
  try {
    const { clusterFile, bin } = await share(plane, {
      ...programs,
      ...launchersOf(programs.node!),
      ...tools,
      ...system,
    });
    const died = plane.exited.then((reason) => console.error(`The shared control plane failed: ${reason}`));
    if (values.serve) {
      console.log(`export ORK_TEST_CLUSTER=${shellWord(clusterFile)} PATH=${shellWord(bin)}:"$PATH"`);
      await Promise.race([whenAborted(signal), died]);
      return signal.aborted ? 0 : 1;
    }
    const report = join(plane.directory, "junit.xml");
    const env = {
      ORK_TEST_CLUSTER: clusterFile,
      PATH: `${bin}${delimiter}${process.env.PATH ?? ""}`,
      // Tests start `ork` hundreds of times, and the bundle starts several times faster than the source.
      ORK_TEST_BUNDLE: await buildProgram(plane.directory),
      // Each test file is a process of its own under Node, and would strip the types of the same source again.
      NODE_COMPILE_CACHE: join(plane.directory, "compile-cache"),
    };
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

/** The tests of the package and the bundle need these, whichever runtime they themselves run on. */
function launchersOf(node: string): Record<string, string> {
  const beside = ["npm", "npx"].map((name) => [name, join(dirname(node), name)] as const);
  return { deno: process.execPath, ...Object.fromEntries(beside.filter(([, path]) => existsSync(path))) };
}

/** From PATH or the cache, or else with apt-get, as root or through a sudo that asks for no password. */
async function findSystemProgram({ program, debian, isService }: SystemProgram, signal: AbortSignal): Promise<string> {
  const cache = resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "orkestra", "test-programs");
  const find = (name: string) =>
    [...(process.env.PATH ?? "").split(delimiter), cache].map((folder) => resolve(folder, name)).find(existsSync);
  const found = find(program);
  if (found) return found;
  if (!find("apt-get")) throw new UserError("there is no apt-get");
  const execute = ([name = "", ...args]: string[], cwd?: string) =>
    promisify(execFile)(name, args, { cwd, signal, maxBuffer: Infinity });
  const sudo = process.getuid?.() === 0 ? [] : ["sudo", "-n"];
  // These two keep the packages that it depends on from starting anything.
  const quiet = ["SYSTEMD_OFFLINE=1", "RUNLEVEL=1"];
  const aptGet = [...sudo, "env", "DEBIAN_FRONTEND=noninteractive", ...quiet, "apt-get", "-qq"];
  console.error(`Getting ${program} with apt-get, once`);
  if (!isService) {
    await execute([...aptGet, "update"]);
    await execute([...aptGet, "install", "--yes", "--no-install-recommends", debian]);
  } else {
    await mkdir(cache, { recursive: true });
    const scratch = await mkdtemp(join(cache, ".unpacking-"));
    const download = () => execute(["apt-get", "download", debian], scratch);
    try {
      await download().catch(() => execute([...aptGet, "update"]).then(download));
      await execute(["dpkg-deb", "--extract", ...await readdir(scratch), "root"], scratch);
      await rename(join(scratch, "root/usr/bin", program), join(cache, program));
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
  const installed = find(program);
  if (!installed) throw new UserError(`the package "${debian}" does not hold it`);
  return installed;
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
