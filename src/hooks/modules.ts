import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { codeOf, messageOf, UserError } from "../common/errors.ts";
import { MIB, withCommas } from "../common/numbers.ts";
import { Diagnostics, locate, quote } from "../katalog/diagnostics.ts";
import type { Katalog } from "../katalog/katalog.ts";
import type { Origin, SourceFile } from "../katalog/source.ts";
import { isInside } from "../komposer/references.ts";
import type { Import } from "./compile-module.ts";
import type { HookModule } from "./hook-module.ts";

export type { HookModule };

/** Ends the name of a file that holds all the modules of a hook. */
export const ARCHIVE_ENDING = ".modules.json";

const RELATIVE = /^\.\.?\//;
const EXTENSION = /\.(m?ts|m?js|json)$/;
const NOT_BROUGHT = "remote content may use only the packages that came with it";
const MOST_MODULES = 5000;
const MOST_CHARACTERS = 20 * MIB;
const REASONS: Record<string, string> = { ENOENT: "there is no such file", EISDIR: "it is a folder, not a file" };

/** Reports the syntax errors and missing imports of a Katalog's hook modules, without running them. */
export async function checkHooks(katalog: Katalog, diagnostics: Diagnostics): Promise<void> {
  for (const { hooks } of katalog.entries) {
    // Loading the Katalog has reported a module that isn't there.
    if (hooks && existsSync(hooks.module)) await readHookModules(hooks.module, hooks.origin, diagnostics);
  }
}

/** The relative paths that a module imports. A faulty one has none; its faults are reported when it is checked. */
export async function importsOfModule(file: SourceFile): Promise<string[]> {
  const { compileModule } = await import("./compile-module.ts");
  const compiled = compileModule(file, new Diagnostics());
  return (compiled?.imports ?? []).map(({ specifier }) => specifier).filter((specifier) => RELATIVE.test(specifier));
}

/** A module and all that it imports, itself first. Throws the first fault. */
export async function loadModules(module: string): Promise<HookModule[]> {
  const diagnostics = new Diagnostics();
  const { modules } = await readHookModules(resolve(module), undefined, diagnostics);
  const [fault] = diagnostics.all;
  if (fault) throw new UserError(`${fault.message}${fault.origin ? ` (${locate(fault.origin)})` : ""}`);
  return modules;
}

/** `paths` has every file that was looked for, the missing and the faulty too. A manifest stands for its package. */
export async function readHookModules(
  root: string,
  origin: Origin | undefined,
  diagnostics: Diagnostics,
): Promise<{ modules: HookModule[]; paths: string[] }> {
  const { compileModule } = await import("./compile-module.ts");
  const { findInPackages } = await import("./packages.ts");
  const modules: HookModule[] = [];
  const named = new Map([[root, origin]]);
  const remote = origin?.file.remote;
  /** Remote modules are named by their source, not by their cached copy. */
  function nameOf(path: string): string {
    if (!origin || !remote) {
      const inside = relative(process.cwd(), path);
      return inside.startsWith("..") || isAbsolute(inside) ? path : inside;
    }
    const beside = [...remote.companions?.values() ?? []].find((companion) => companion.path === root)?.name;
    return `${dirname(beside ?? origin.file.name)}/${relative(beside ? dirname(root) : origin.file.directory, path)}`;
  }
  const packaged = new Set<string>();
  const manifests = new Set<string>();
  /** Undefined where there is no file, which is reported unless a package may do without it. */
  function findPackaged(
    { specifier, dynamic, isRequire = false, origin }: Import,
    importer: string,
  ): string | undefined {
    const isOwn = !packaged.has(importer);
    try {
      if (remote?.url) throw new UserError(NOT_BROUGHT);
      const onManifest = (path: string) => isOwn && manifests.add(path);
      const path = findInPackages(specifier, { from: dirname(importer), isRequire, onManifest });
      if (remote && !isInside(remote.root, path)) throw new UserError(NOT_BROUGHT);
      if (!/\.(m?ts|[cm]?js|json)$/.test(path)) throw new UserError("it is not JavaScript or JSON");
      if (!named.has(path)) packaged.add(path);
      return path;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      if (dynamic && !isOwn) return undefined;
      const hint = remote
        ? "Its author must bundle the package into a file beside the hook"
        : 'Hooks import relative files, "node:" modules, and packages in a node_modules beside or above them';
      diagnostics.error(origin, `A hook cannot import ${quote(specifier)}: ${error.message}`, hint);
    }
  }
  let characters = 0;
  for (const [path, origin] of named) {
    if (remote && !remote.url && !isInside(remote.root, path)) {
      diagnostics.error(origin, "The hooks of remote content may import only the files that came with it");
      continue;
    }
    const isPackaged = packaged.has(path) || undefined;
    const file = await readModule(path, { name: nameOf(path), isPackaged }, origin, diagnostics);
    if (file && path === root && path.endsWith(ARCHIVE_ENDING)) {
      const { modulesIn } = await import("./archive.ts");
      return { modules: modulesIn(file, diagnostics), paths: [root] };
    }
    if (named.size > MOST_MODULES || (characters += file?.text.length ?? 0) > MOST_CHARACTERS) {
      const limit = `${withCommas(MOST_MODULES)} files or ${MOST_CHARACTERS / MIB} MiB`;
      diagnostics.error(named.get(root), `The hook imports more than ${limit}`, "Import only the parts that it uses");
      break;
    }
    const compiled = file && compileModule(file, diagnostics, { isPackaged });
    if (!compiled) continue;
    if (path === root && compiled.exports?.every((name) => name !== "reconcile" && name !== "finalize")) {
      const hint = "Write: export function reconcile(context) { … }";
      diagnostics.error(origin, `${JSON.stringify(file.name)} exports neither "reconcile" nor "finalize"`, hint);
    }
    const imports: HookModule["imports"] = [];
    for (const one of compiled.imports.filter(({ specifier }) => !isBuiltin(specifier))) {
      const { specifier, dynamic, origin } = one;
      const isLocal = !isPackaged && RELATIVE.test(specifier);
      const target = isLocal ? resolve(dirname(path), specifier) : findPackaged(one, path);
      if (!target) continue;
      imports.push({ specifier, path: target, dynamic });
      if (!named.has(target)) named.set(target, origin);
    }
    modules.push({ path, url: pathToFileURL(path).href, source: file.text, code: compiled.code, isPackaged, imports });
  }
  return { modules, paths: [...new Set(named.keys()).difference(packaged), ...manifests] };
}

async function readModule(
  path: string,
  { name, isPackaged }: { name: string; isPackaged?: boolean },
  origin: Origin | undefined,
  diagnostics: Diagnostics,
): Promise<SourceFile | undefined> {
  try {
    const text = await readFile(path, "utf8");
    if (!EXTENSION.test(path) && !isPackaged) throw new Error("its name must end in .ts, .mts, .js, .mjs or .json");
    return { name, text, directory: dirname(path) };
  } catch (error) {
    const meant = [".ts", ".js"].find((extension) => existsSync(path.replace(EXTENSION, "") + extension));
    const reason = REASONS[codeOf(error) ?? ""] ?? messageOf(error);
    const hint = meant && `End the name with "${meant}"`;
    diagnostics.error(origin, `Cannot read the hook module ${JSON.stringify(name)}: ${reason}`, hint);
    return undefined;
  }
}
