import { build, type BuildOptions, type Plugin } from "esbuild";
import { deflateRawSync } from "node:zlib";

/** Large libraries that most runs never call. */
const PACKED = /^(@oakserver\/oak|@peculiar\/x509|acorn|es-module-lexer|re2js|semver|sucrase|tar)$/;
/** It issues a certificate once in months, and is only ever reached by `import()`. */
const TRANSIENT = "@peculiar/x509";

const FOR_GOOD = "module.exports = unpack();";
/** Each `import()` calls `then`, so nothing but its callers holds the library. */
const WHILE_IN_USE = `let last;
  exports.then = (resolve) => {
    const library = last?.deref() ?? unpack();
    last = new WeakRef(library);
    resolve(library);
  };`;

/**
 * Stores libraries deflated, and compiles each when it is first loaded. A runtime keeps a module's whole text in memory,
 * Deno twice, along with every name that it declares. The files that they are made from are added to `inputs`.
 */
export function packing(options: BuildOptions, inputs: Set<string>): Plugin {
  return {
    name: "packed",
    setup(bundler) {
      bundler.onResolve({ filter: PACKED }, ({ path }) => ({ path, namespace: "packed" }));
      bundler.onLoad({ filter: /./, namespace: "packed" }, async ({ path }) => {
        const { metafile, outputFiles } = await build({
          ...options,
          entryPoints: [path],
          format: "cjs",
          supported: { "dynamic-import": false },
          metafile: true,
          write: false,
        });
        for (const file of Object.keys(metafile.inputs)) inputs.add(file);
        const packed = deflateRawSync(outputFiles[0]!.contents, { level: 9 }).toString("base64");
        return { contents: unpacker(path, packed) + (path === TRANSIENT ? WHILE_IN_USE : FOR_GOOD) };
      });
    },
  };
}

function unpacker(name: string, packed: string): string {
  return `function unpack() {
    const code = require("node:zlib").inflateRawSync(require("node:buffer").Buffer.from("${packed}", "base64"));
    const run = require("node:vm").compileFunction(code.toString(), ["module", "exports", "require"], { filename: "${name}" });
    const library = { exports: {} };
    run(library, library.exports, require);
    return library.exports;
  }`;
}
