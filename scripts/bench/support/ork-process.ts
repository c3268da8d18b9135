import process from "node:process";
import { fileURLToPath } from "node:url";
import { type ServerProcess, startServer } from "./server-process.ts";

const CLI = fileURLToPath(new URL("../../../cli.ts", import.meta.url));
const CONFIG = fileURLToPath(new URL("../../../deno.json", import.meta.url));
const RUNTIME_FLAGS = process.versions.deno ? ["run", "-A", "--config", CONFIG] : [];

/** Starts `ork run` from source on the runtime that runs this script, and resolves once it is ready. */
export async function startOrk(
  { kubeconfig, args, logFile }: { kubeconfig: string; args: readonly string[]; logFile: string },
): Promise<ServerProcess> {
  const command = [process.execPath, ...RUNTIME_FLAGS, CLI, "run", `--kubeconfig=${kubeconfig}`, ...args];
  const ork = await startServer(command, logFile);
  await ork.untilReady();
  return ork;
}
