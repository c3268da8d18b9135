import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { ROOT } from "./bundle.ts";
import { V8_FLAGS } from "./flags.ts";

/** From npm, because it has `--build-sea` and links nothing but the C and C++ libraries. */
const NODE_PACKAGE = `node-${process.platform}-${process.arch}`;
const NODE_VERSION = "26.15.1";

async function fetchNode(): Promise<string> {
  const folder = join(ROOT, "node_modules", ".cache", `${NODE_PACKAGE}-${NODE_VERSION}`);
  const node = join(folder, "node_modules", NODE_PACKAGE, "bin", "node");
  if (existsSync(node)) return node;
  await mkdir(folder, { recursive: true });
  const flags = ["--prefix", folder, "--no-save", "--ignore-scripts", "--loglevel=error"];
  execFileSync("npm", ["install", ...flags, `${NODE_PACKAGE}@${NODE_VERSION}`], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  return node;
}

/** Makes `ork-node` beside the bundle, for this machine's platform, and gives its path. */
export async function buildSingleExecutable(program: string): Promise<string> {
  const output = join(dirname(program), "ork-node");
  const config = `${output}.json`;
  await writeFile(
    config,
    JSON.stringify({
      main: program,
      mainFormat: "module",
      output,
      execArgv: V8_FLAGS,
      disableExperimentalSEAWarning: true,
    }),
  );
  execFileSync(await fetchNode(), ["--build-sea", config], { stdio: ["ignore", "ignore", "inherit"] });
  await rm(config);
  // The image runs it as another user than the one who built it.
  await chmod(output, 0o755);
  return output;
}
