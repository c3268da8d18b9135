import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { codeOf, messageOf, UserError } from "../common/errors.ts";
import { Diagnostics, locate, quote } from "../katalog/diagnostics.ts";
import type { Katalog } from "../katalog/katalog.ts";
import type { Origin, SourceFile } from "../katalog/source.ts";
import { isInside } from "../komposer/references.ts";

export interface HookModule {
  path: string;
  url: string;
  source: string;
  code: string;
  /** The local ones, in the order written. */
  imports: { specifier: string; path: string; dynamic: boolean }[];
}

const RELATIVE = /^\.\.?\//;
const EXTENSION = /\.(m?ts|m?js|json)$/;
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

/** `paths` has every file that was looked for, the missing and the faulty too. */
export async function readHookModules(
  root: string,
  origin: Origin | undefined,
  diagnostics: Diagnostics,
): Promise<{ modules: HookModule[]; paths: string[] }> {
  const { compileModule } = await import("./compile-module.ts");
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
  for (const [path, origin] of named) {
    if (remote && !remote.url && !isInside(remote.root, path)) {
      diagnostics.error(origin, "The hooks of remote content may import only the files that came with it");
      continue;
    }
    const file = await readModule(path, nameOf(path), origin, diagnostics);
    const compiled = file && compileModule(file, diagnostics);
    if (!compiled) continue;
    if (path === root && compiled.exports?.every((name) => name !== "reconcile" && name !== "finalize")) {
      const hint = "Write: export function reconcile(context) { … }";
      diagnostics.error(origin, `${JSON.stringify(file.name)} exports neither "reconcile" nor "finalize"`, hint);
    }
    const imports: HookModule["imports"] = [];
    for (const { specifier, dynamic, origin } of compiled.imports) {
      if (RELATIVE.test(specifier)) {
        const target = resolve(dirname(path), specifier);
        imports.push({ specifier, path: target, dynamic });
        if (!named.has(target)) named.set(target, origin);
      } else if (!isBuiltin(specifier)) {
        const hint = 'Hooks import relative files, "node:" modules and types. Bundle a package into a file first';
        diagnostics.error(origin, `A hook cannot import ${quote(specifier)}`, hint);
      }
    }
    modules.push({ path, url: pathToFileURL(path).href, source: file.text, code: compiled.code, imports });
  }
  return { modules, paths: [...named.keys()] };
}

async function readModule(
  path: string,
  name: string,
  origin: Origin | undefined,
  diagnostics: Diagnostics,
): Promise<SourceFile | undefined> {
  try {
    const text = await readFile(path, "utf8");
    if (!EXTENSION.test(path)) throw new Error("its name must end in .ts, .mts, .js, .mjs or .json");
    return { name, text, directory: dirname(path) };
  } catch (error) {
    const meant = [".ts", ".js"].find((extension) => existsSync(path.replace(EXTENSION, "") + extension));
    const reason = REASONS[codeOf(error) ?? ""] ?? messageOf(error);
    const hint = meant && `End the name with "${meant}"`;
    diagnostics.error(origin, `Cannot read the hook module ${JSON.stringify(name)}: ${reason}`, hint);
    return undefined;
  }
}
