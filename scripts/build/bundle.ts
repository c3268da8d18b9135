import { build, type Plugin } from "esbuild";
import { isBuiltin } from "node:module";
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

/** A bundle's imports would all be loaded at its start. Required, each of Node's modules loads when it is first needed. */
const lazyBuiltins: Plugin = {
  name: "lazy-builtins",
  setup(bundler) {
    bundler.onResolve(
      { filter: /^(node:.*|\w+(\/\w+)?)$/ },
      ({ path, kind }) => isBuiltin(path) && kind === "import-statement" ? { path, namespace: "builtin" } : undefined,
    );
    bundler.onLoad(
      { filter: /./, namespace: "builtin" },
      ({ path }) => ({ contents: `module.exports = require("node:${path.replace("node:", "")}");` }),
    );
  },
};

/** Bundles an entry point, with all that it imports, into one module that runs under Deno and Node. Gives the files used. */
export async function bundle(entryPoint: string, outfile: string, { isProgram = false } = {}): Promise<string[]> {
  const { metafile } = await build({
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
      js: `${
        isProgram ? "#!/usr/bin/env node\n" : ""
      }import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);`,
    },
    plugins: [replacing, lazyBuiltins],
    metafile: true,
    logLevel: "warning",
  });
  return Object.keys(metafile.inputs);
}
