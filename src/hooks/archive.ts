// A hook's modules as one file. A bundle needs it for packages, whose links and manifests wouldn't survive a copy.
import { dirname, relative, resolve, sep } from "node:path";
import { pathToFileURL } from "node:url";
import * as z from "zod";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { SourceFile } from "../katalog/source.ts";
import { compileModule } from "./compile-module.ts";
import type { HookModule } from "./hook-module.ts";

const ARCHIVE = z.array(z.object({
  path: z.string(),
  source: z.string(),
  isPackaged: z.boolean().optional(),
  imports: z.array(z.object({ specifier: z.string(), path: z.string(), dynamic: z.boolean() })),
})).min(1);

function moved<T extends z.infer<typeof ARCHIVE>[number]>(module: T, move: (path: string) => string): T {
  return {
    ...module,
    path: move(module.path),
    imports: module.imports.map((one) => ({ ...one, path: move(one.path) })),
  };
}

export function archiveOf(modules: readonly HookModule[]): string {
  const fromRoot = (path: string) => relative(dirname(modules[0]!.path), path).replaceAll(sep, "/");
  return JSON.stringify(ARCHIVE.parse(modules).map((module) => moved(module, fromRoot)));
}

export function modulesIn(file: SourceFile, diagnostics: Diagnostics): HookModule[] {
  let stored: z.infer<typeof ARCHIVE> = [];
  try {
    stored = ARCHIVE.parse(JSON.parse(file.text));
  } catch {
    diagnostics.error({ file, offset: 0 }, 'This is not a file of modules, as "ork generate bundle" writes it');
  }
  return stored.map((module) => moved(module, (path) => resolve(file.directory, path))).flatMap((module) => {
    const compiled = compileModule({ name: module.path, text: module.source, directory: "" }, diagnostics, module);
    return compiled ? { ...module, url: pathToFileURL(module.path).href, code: compiled.code } : [];
  });
}
