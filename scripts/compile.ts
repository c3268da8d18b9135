// Compiles the bundle into dist/ork. Arguments, such as --target, go to `deno compile`.
import { spawnSync } from "node:child_process";
import process from "node:process";
import { buildDist, DIST } from "./build/dist.ts";
import { DENO_FLAGS } from "./build/flags.ts";

const program = await buildDist();
// This and --no-npm keep the node_modules folder out of the binary.
const env = { ...process.env, DENO_NO_PACKAGE_JSON: "1" };
const args = ["compile", ...DENO_FLAGS, "--no-npm", "--no-check", "--output=ork", ...process.argv.slice(2), program];
process.exit(spawnSync(process.execPath, args, { cwd: DIST, env, stdio: "inherit" }).status ?? 1);
