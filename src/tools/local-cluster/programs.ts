import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readdir, rename } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import process from "node:process";
import { promisify } from "node:util";
import { codeOf, messageOf, UserError } from "../../common/errors.ts";
import type { Environment } from "../../kube/access.ts";
import type { Packages, ProgramPackage } from "./packages.ts";
import { downloadReleases, type Search } from "./releases.ts";
import { Workspace } from "./workspace.ts";

interface Installer {
  name: string;
  /** Puts the programs in `<prefix>/bin`. */
  install(prefix: string, workspace: Workspace): Promise<void>;
}

const VERSION_TIMEOUT_MS = 30_000;
const CONDA_PROGRAMS = ["micromamba", "mamba", "conda"];

/** The path of each program: from ORK_ASSETS, PATH or the cache, or else newly installed in the cache. */
export async function findPrograms<Name extends string>(
  packages: Packages<Name>,
  options: Partial<Search> = {},
): Promise<Record<Name, string>> {
  const search = { ...options, env: options.env ?? process.env };
  const folders = await Promise.all(packages.map((wanted) => findFolder(wanted, search)));
  const missing = packages.filter((_, index) => folders[index] === undefined);
  const installed = missing.length > 0 ? await install(missing, search) : "";
  const paths = packages.flatMap(({ programs }, index) =>
    programs.map((name) => [name, join(folders[index] ?? installed, name)])
  );
  return Object.fromEntries(paths) as Record<Name, string>;
}

async function findFolder(wanted: ProgramPackage, search: Search): Promise<string | undefined> {
  const { env } = search;
  const cache = cacheFolder(env);
  const cached = (await readdir(cache).catch(() => []))
    .filter((entry) => entry.split("+").includes(cacheKey([wanted])))
    .map((entry) => join(cache, entry, "bin"));
  for (const folder of new Set([...foldersIn(env.ORK_ASSETS), ...foldersIn(env.PATH), ...cached])) {
    if (!wanted.programs.some((name) => existsSync(join(folder, name)))) continue;
    const problem = await problemWith([wanted], folder, search);
    if (problem === undefined) return folder;
    search.progress?.(`Passing over "${folder}": ${problem}`);
  }
  return undefined;
}

/** Why the programs in `folder` won't do, or undefined if they will. */
async function problemWith(packages: Packages, folder: string, { env, signal }: Search): Promise<string | undefined> {
  for (const { programs, versionArguments, minimumVersion, maximumMajor = Infinity } of packages) {
    for (const name of programs) {
      const path = join(folder, name);
      if (!existsSync(path)) return `${name} is missing`;
      let output: string;
      try {
        const options = { env: programEnvironment(env), signal, timeout: VERSION_TIMEOUT_MS };
        output = (await promisify(execFile)(path, versionArguments, options)).stdout;
      } catch (error) {
        signal?.throwIfAborted();
        return `${name} does not run (${messageOf(error).trim().split("\n").at(-1)})`;
      }
      if (!minimumVersion) continue;
      const [version, major, minor] = /(\d+)\.(\d+)/.exec(output) ?? [];
      if (version === undefined) return `${name} does not print its version`;
      if ((Number(major) - minimumVersion[0] || Number(minor) - minimumVersion[1]) < 0) {
        return `${name} is version ${version}, and ${minimumVersion.join(".")} or later is needed`;
      }
      if (Number(major) > maximumMajor) return `${name} is version ${version}, and at most ${maximumMajor} will do`;
    }
  }
  return undefined;
}

/** Leaves out the user's `ETCD_*`, `KUBE*` and proxy settings, which are meant for other clusters. */
export function programEnvironment({ PATH, HOME, LD_LIBRARY_PATH, GOGC, GOMEMLIMIT }: Environment): Environment {
  // etcd 3.4 refuses to start on Arm without this.
  const arm = process.arch === "arm64" ? { ETCD_UNSUPPORTED_ARCH: "arm64" } : {};
  const passed = { PATH, HOME, LD_LIBRARY_PATH, GOGC, GOMEMLIMIT, ...arm };
  return Object.fromEntries(Object.entries(passed).filter(([, value]) => value));
}

async function install(packages: Packages, search: Search): Promise<string> {
  const names = packages.flatMap(({ programs }) => programs).join(", ");
  const cache = cacheFolder(search.env);
  const target = join(cache, cacheKey(packages));
  const failures: string[] = [];
  for (const installer of installers(packages, search)) {
    search.signal?.throwIfAborted();
    search.progress?.(`Installing ${names} with ${installer.name}, once, in "${cache}"`);
    const workspace = await Workspace.create(cache, ".installing-");
    try {
      const prefix = join(workspace.directory, "prefix");
      await installer.install(prefix, workspace);
      const problem = await problemWith(packages, join(prefix, "bin"), search);
      if (problem !== undefined) throw new UserError(`After installing, ${problem}`);
      // A rename publishes all or nothing, so installs that run at the same time need no lock.
      while (!await publish(prefix, target) && await problemWith(packages, join(target, "bin"), search)) {
        await mkdir(join(workspace.directory, "broken"), { recursive: true });
        await rename(target, join(workspace.directory, "broken", crypto.randomUUID())).catch((error) => {
          if (codeOf(error) !== "ENOENT") throw error;
        });
      }
      return join(target, "bin");
    } catch (error) {
      search.signal?.throwIfAborted();
      failures.push(`With ${installer.name}: ${messageOf(error)}`);
    } finally {
      await workspace.close();
    }
  }
  const advice = "Install micromamba, or set ORK_ASSETS to a folder that holds the programs";
  throw new UserError([`Cannot find or install ${names}`, ...failures, advice].join("\n"));
}

/** False if `target` is already there. */
async function publish(prefix: string, target: string): Promise<boolean> {
  try {
    await rename(prefix, target);
    return true;
  } catch (error) {
    if (["ENOTEMPTY", "EEXIST"].includes(codeOf(error) ?? "")) return false;
    throw error;
  }
}

function installers(packages: Packages, search: Search): Installer[] {
  const conda = CONDA_PROGRAMS.flatMap((name) => {
    const path = foldersIn(search.env.PATH).map((folder) => join(folder, name)).find((path) => existsSync(path));
    return path === undefined ? [] : condaInstaller(name, path, packages, search);
  });
  const download = (prefix: string) => downloadReleases(packages, join(prefix, "bin"), search);
  return [...conda, { name: "downloads from the projects' releases", install: download }];
}

function condaInstaller(name: string, path: string, packages: Packages, { env, signal }: Search): Installer {
  async function install(prefix: string, workspace: Workspace): Promise<void> {
    signal?.throwIfAborted();
    const command = [path, "create", "--yes", "--prefix", prefix, "--override-channels", "--channel=conda-forge"];
    // A package cache of its own keeps concurrent installs apart, and leaves no archives behind.
    const settings = { CONDA_PKGS_DIRS: join(workspace.directory, "packages"), CONDA_REGISTER_ENVS: "false" };
    const program = workspace.run(name, [...command, ...packages.map(({ conda }) => conda)], { ...env, ...settings });
    signal?.addEventListener("abort", program.kill);
    const { succeeded, report } = await program.ended;
    signal?.removeEventListener("abort", program.kill);
    if (!succeeded) throw new UserError(report);
  }
  return { name, install };
}

function foldersIn(list: string | undefined): string[] {
  return (list ?? "").split(delimiter).filter(Boolean).map((folder) => resolve(folder));
}

function cacheFolder(env: Environment): string {
  return resolve(env.XDG_CACHE_HOME || join(env.HOME || homedir(), ".cache"), "orkestra", "programs");
}

function cacheKey(packages: Packages): string {
  return packages.map(({ conda }) => conda.replace(/[^\w.-]+/g, "-")).sort().join("+");
}
