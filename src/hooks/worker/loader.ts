// Runs the compiled modules of a hook.
import process from "node:process";
import { runInThisContext } from "node:vm";
import { COMMON_JS, type HookModule } from "../hook-module.ts";
import type { Hooks } from "../types.ts";
import { settings } from "./context.ts";
import { checkpoint } from "./limits.ts";

const modules = new Map(settings.modules.map((module) => [module.path, module]));
/** For those that have begun to run. */
const loaded = new Map<string, { exports: unknown }>();
const evaluations = new Map<string, Promise<void>>();

/** Runs the first module, and gives its exports. */
export async function loadHooks(): Promise<{ hooks: Hooks }> {
  const root = settings.modules[0]!;
  await evaluate(root, []);
  // Wrapped, so that an export named `then` is not called.
  return { hooks: imported(root) };
}

function isCommonJs({ code }: HookModule): boolean {
  return code.startsWith(COMMON_JS);
}

function staticImportsOf({ imports }: HookModule): HookModule[] {
  return imports.filter(({ dynamic }) => !dynamic).map(({ path }) => modules.get(path)!);
}

function begin({ path }: HookModule): void {
  loaded.set(path, { exports: Object.defineProperty({}, "__esModule", { value: true }) });
}

/** Runs a module after those that it imports. `importers` led to it, so a cycle must not wait for them. */
async function evaluate(module: HookModule, importers: HookModule[]): Promise<void> {
  if (isCommonJs(module)) return void required(module);
  if (importers.includes(module)) return;
  if (!loaded.has(module.path)) {
    begin(module);
    const chain = [...importers, module];
    evaluations.set(
      module.path,
      Promise.resolve().then(async () => {
        for (const other of staticImportsOf(module)) await evaluate(other, chain);
        await run(module, chain);
      }),
    );
  }
  await evaluations.get(module.path);
}

/** What `require` gives. An ES module runs at once too, up to any `await` at its top level. */
function required(module: HookModule): unknown {
  const { path } = module;
  if (!loaded.has(path)) {
    if (isCommonJs(module)) loaded.set(path, { exports: {} });
    else begin(module);
    try {
      staticImportsOf(module).forEach(required);
      run(module, [module]);
    } catch (error) {
      loaded.delete(path);
      throw error;
    }
  }
  const { exports } = loaded.get(path)!;
  return path.endsWith(".json") ? Object(exports).default : exports;
}

/** What `import` gives. As under Node, the default export of CommonJS is all that it exports. */
function imported(module: HookModule): object {
  const { exports } = loaded.get(module.path)!;
  return isCommonJs(module) ? namespaceOf(exports) : exports as object;
}

function namespaceOf(exports: unknown): object {
  return Object.defineProperty({ ...Object(exports), default: exports }, "__esModule", {
    value: true,
    enumerable: false,
  });
}

function run(module: HookModule, importers: HookModule[]): Promise<void> | void {
  const { path, url, code, imports } = module;
  const find = (specifier: string) => modules.get(imports.find((one) => one.specifier === specifier)?.path ?? "");
  function builtin(specifier: string): object {
    const found = process.getBuiltinModule(specifier);
    if (found) return found;
    // Packages ask for what is optional, and know its absence by this code.
    const message = `Cannot find "${specifier}": it is not installed, is native code, or its name is computed`;
    throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
  }
  const taking = (take: (module: HookModule) => unknown) => (specifier: string) => {
    const target = find(specifier);
    return target ? take(target) : builtin(specifier);
  };
  async function importLater(specifier: string): Promise<object> {
    const target = find(specifier);
    if (!target) return namespaceOf(builtin(specifier));
    await evaluate(target, importers);
    return imported(target);
  }
  const [own, dirname] = [loaded.get(path)!, path.replace(/[/\\][^/\\]*$/, "")];
  const body = runInThisContext(code, { filename: path });
  return isCommonJs(module)
    ? void body.call(own.exports, own.exports, taking(required), own, path, dirname, importLater, checkpoint)
    : body(own.exports, taking(imported), { url, filename: path, dirname }, importLater, checkpoint);
}
