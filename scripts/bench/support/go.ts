import { execFile } from "node:child_process";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { ProgramPackage } from "../../../src/tools/local-cluster/packages.ts";
import { findPrograms } from "../../../src/tools/local-cluster/programs.ts";

const MODULE = fileURLToPath(new URL("../go-operator", import.meta.url));
const GO: ProgramPackage<"go"> = {
  conda: "go-nocgo",
  programs: ["go"],
  versionArguments: ["version"],
  minimumVersion: [1, 26],
};

/** Runs `go` in the Go operator's module, installing it if need be, and gives its output. */
export async function runGo(args: readonly string[], signal: AbortSignal): Promise<string> {
  const { go } = await findPrograms([GO], { signal, progress: (message) => console.error(message) });
  const env = { ...process.env, CGO_ENABLED: "0", GOWORK: "off" };
  return (await promisify(execFile)(go, args, { cwd: MODULE, env, signal })).stdout.trim();
}
