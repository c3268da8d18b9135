// Finds or installs the programs that the tests run.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import process from "node:process";
import { promisify } from "node:util";
import { messageOf, UserError } from "../../src/common/errors.ts";
import { CONTROL_PLANE_PACKAGES, type ProgramPackage } from "../../src/tools/local-cluster/packages.ts";
import { findPrograms } from "../../src/tools/local-cluster/programs.ts";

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
/** Runs the pods of katalogs/postgres, each with its own files and processes. */
const BUBBLEWRAP: ProgramPackage = { conda: "bubblewrap", programs: ["bwrap"], versionArguments: ["--version"] };
/** An upgrade needs two. */
const POSTGRES_MAJORS = [16, 17];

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

/** Their paths, by name. */
export async function findTestPrograms(signal: AbortSignal): Promise<Record<string, string>> {
  const options = { signal, progress: (message: string) => console.error(message) };
  const programs = await findPrograms([...CONTROL_PLANE_PACKAGES, NODE], options);
  // Tests that need a missing tool fail by themselves, and the rest can still run.
  const findOptional = (packages: ProgramPackage[]) =>
    findPrograms(packages, options).catch((error) => console.error(messageOf(error)));
  const tools: Record<string, string> = { ...await findOptional(TOOLS), ...await findOptional([BUBBLEWRAP]) };
  for (const major of POSTGRES_MAJORS) {
    const found = await findOptional([postgresPackage(major)]);
    if (found) tools[`pg_config-${major}`] = found.pg_config!;
  }
  const system: Record<string, string> = {};
  for (const wanted of SYSTEM_PROGRAMS) {
    await findSystemProgram(wanted, signal).then((path) => system[wanted.program] = path, (error) => {
      signal.throwIfAborted();
      const cause = messageOf(error).trim().split("\n").at(-1);
      console.error(`Cannot install ${wanted.program}, so its tests will fail until it is on PATH: ${cause}`);
    });
  }
  return { ...programs, ...launchersOf(programs.node!), ...tools, ...system };
}

function postgresPackage(major: number): ProgramPackage {
  return {
    conda: `postgresql=${major}`,
    programs: ["postgres", "pg_config"],
    versionArguments: ["--version"],
    minimumVersion: [major, 0],
    maximumMajor: major,
  };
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
