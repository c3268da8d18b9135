import { build, type BuildOptions, type Plugin } from "esbuild";
import { mkdir, writeFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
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
  {
    // The rest brings OpenTelemetry, node:cluster and node:zlib.
    path: /prom-client[\\/]index\.js$/,
    contents: ["Counter", "Gauge", "Histogram", "Registry"]
      .map((name) => `export { default as ${name} } from "./lib/${name.toLowerCase()}.js";`).join(""),
  },
];

const replacing: Plugin = {
  name: "replace-unused",
  setup(bundler) {
    for (const { path, contents } of REPLACEMENTS) bundler.onLoad({ filter: path }, () => ({ contents, loader: "js" }));
  },
};

/** Few Katalogs need these, and their callers can't wait for an `import()`. */
const RARELY_USED = /^(re2js|semver|node:(child_process|worker_threads))$/;

/** Loads a module when one of its members is first read. esbuild copies an import's own members, but keeps its prototype. */
const onFirstUse: Plugin = {
  name: "on-first-use",
  setup(bundler) {
    bundler.onResolve(
      { filter: RARELY_USED },
      ({ path, kind }) => kind === "import-statement" ? { path, namespace: "on-first-use" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "on-first-use" }, ({ path }) => ({
      contents: `module.exports = Object.create(new Proxy({}, {
        get: (_, name) => name === "__esModule" ? undefined : require("${path}")[name],
      }));`,
      resolveDir: ROOT,
    }));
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

const COMMON: BuildOptions = {
  absWorkingDir: ROOT,
  bundle: true,
  platform: "node",
  target: "node22.19",
  minify: true,
  logLevel: "warning",
};

/** Bundles the code of each thread by itself, and embeds it as text, so that the program stays one file. */
function embeddedWorkers(used: string[]): Plugin {
  return {
    name: "embedded-workers",
    setup(bundler) {
      bundler.onLoad({ filter: /src[\\/].*[\\/]worker-entry\.ts$/ }, async ({ path }) => {
        const entryPoints = [join(dirname(path), "worker/main.ts")];
        const built = await build({ ...COMMON, entryPoints, format: "cjs", metafile: true, write: false });
        used.push(...Object.keys(built.metafile.inputs));
        return { contents: `export const WORKER_ENTRY = ${JSON.stringify(built.outputFiles[0]!.text)};` };
      });
    },
  };
}

/** Bundles an entry point, with all that it imports, into one module that runs under Deno and Node. Gives the files used. */
export async function bundle(
  entryPoint: string,
  outfile: string,
  { isProgram = false, plugins = [] }: { isProgram?: boolean; plugins?: Plugin[] } = {},
): Promise<string[]> {
  const usedByWorkers: string[] = [];
  const { metafile, outputFiles } = await build({
    ...COMMON,
    entryPoints: [join(ROOT, entryPoint)],
    outfile,
    format: "esm",
    // CommonJS dependencies require Node's own modules.
    banner: {
      js: `${
        isProgram ? "#!/usr/bin/env node\n" : ""
      }import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);`,
    },
    plugins: [replacing, onFirstUse, embeddedWorkers(usedByWorkers), lazyBuiltins, ...plugins],
    metafile: true,
    write: false,
  });
  await mkdir(dirname(outfile), { recursive: true });
  await writeFile(outfile, toAscii(outputFiles[0]!.text));
  return [...Object.keys(metafile.inputs), ...usedByWorkers];
}

/** One wide character makes V8 keep the whole source at two bytes each. esbuild escapes all but those in regexes. */
function toAscii(code: string): string {
  return code.replace(/[^\x00-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
