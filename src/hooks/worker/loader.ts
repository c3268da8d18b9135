// Runs the compiled modules of a hook.
import process from "node:process";
import { runInThisContext } from "node:vm";
import type { HookModule } from "../modules.ts";
import type { Hooks } from "../types.ts";
import { settings } from "./context.ts";
import { checkpoint } from "./limits.ts";

const modules = new Map(settings.modules.map((module) => [module.path, module]));
const exportsOf = new Map<string, object>();
const evaluations = new Map<string, Promise<void>>();

/** Runs the first module, and gives its exports. */
export async function loadHooks(): Promise<{ hooks: Hooks }> {
  const { path } = settings.modules[0]!;
  await evaluate(path, []);
  // Wrapped, so that an export named `then` is not called.
  return { hooks: exportsOf.get(path)! };
}

/** Runs a module after those that it imports. `importers` led to it, so a cycle must not wait for them. */
function evaluate(path: string, importers: string[]): Promise<void> {
  if (!evaluations.has(path)) {
    exportsOf.set(path, Object.defineProperty({}, "__esModule", { value: true }));
    evaluations.set(path, Promise.resolve().then(() => runModule(modules.get(path)!, [...importers, path])));
  }
  return evaluations.get(path)!;
}

async function runModule({ path, url, code, imports }: HookModule, importers: string[]): Promise<void> {
  for (const { path, dynamic } of imports) {
    if (!dynamic && !importers.includes(path)) await evaluate(path, importers);
  }
  const pathOf = (specifier: string) => imports.find((found) => found.specifier === specifier)?.path;
  const imported = (specifier: string) =>
    exportsOf.get(pathOf(specifier) ?? "") ?? process.getBuiltinModule(specifier)!;
  async function importLater(specifier: string): Promise<object> {
    const target = pathOf(specifier);
    if (!target) return { ...imported(specifier), default: imported(specifier) };
    if (!importers.includes(target)) await evaluate(target, importers);
    return imported(specifier);
  }
  const meta = { url, filename: path, dirname: path.replace(/[/\\][^/\\]*$/, "") };
  const body = runInThisContext(code, { filename: path });
  await body(exportsOf.get(path), imported, meta, importLater, checkpoint);
}
