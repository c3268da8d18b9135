import { build, type BuildOptions, type Plugin } from "esbuild";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT: string = fileURLToPath(new URL("../..", import.meta.url));

/** What stands in for modules that libraries bring along and that are never used. Each costs start-up time and memory. */
const REPLACEMENTS: readonly { path: RegExp; contents: string }[] = [
  { path: /zod[\\/]v4[\\/]locales[\\/]index\.js$/, contents: 'export { default as en } from "./en.js";' },
  {
    // oak's npm build ships its own fetch and a Deno polyfill, though both runtimes have all that it needs from them.
    path: /@oakserver[\\/]oak[\\/]esm[\\/]_dnt\.shims\.js$/,
    contents: `export const dntGlobalThis = globalThis;
      export const { Blob, crypto, Deno, fetch, File, FormData, Headers, Request, Response } = globalThis;`,
  },
];

const replacing: Plugin = {
  name: "replace-unused",
  setup(bundler) {
    for (const { path, contents } of REPLACEMENTS) bundler.onLoad({ filter: path }, () => ({ contents, loader: "js" }));
  },
};

/** Bundles an entry point, with all that it imports, into one module that runs under Deno and Node. */
export async function bundle(entryPoint: string, outfile: string, options: BuildOptions = {}): Promise<void> {
  await build({
    absWorkingDir: ROOT,
    entryPoints: [join(ROOT, entryPoint)],
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node22.19",
    minify: true,
    // CommonJS dependencies require Node's own modules.
    banner: {
      js: 'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);',
    },
    plugins: [replacing],
    logLevel: "warning",
    ...options,
  });
}
