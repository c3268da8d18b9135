// This file is plain JavaScript with no static import, so that a Node too old for the rest can still say so.
const { argv, exit, stderr, versions } = globalThis.process;
const [major = 0, minor = 0] = versions.node.split(".").map(Number);

if (!versions.deno && (major < 22 || (major === 22 && minor < 19))) {
  stderr.write(`error: ork needs Node 22.19 or later, or Deno 2.9, and this is Node ${versions.node}\n`);
  exit(1);
}

import("./src/cli/main.ts").then(({ main }) => main(argv.slice(2))).then((code) => exit(code));
