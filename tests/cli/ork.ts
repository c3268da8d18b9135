import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { DENO_FLAGS } from "../../scripts/build/flags.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const WEBSITE = join(ROOT, "katalogs/website");

/** A release runs these tests on its binary, and `deno task test` on a bundle that it has just made. */
const { ORK_TEST_BINARY: BINARY, ORK_TEST_BUNDLE: BUNDLE } = process.env;
const onThisRuntime = (file, ...flags) => [process.execPath, ...process.versions.deno ? ["run", ...flags] : [], file];
export const FROM_SOURCE = BINARY
  ? [BINARY]
  : onThisRuntime(join(ROOT, "cli.ts"), "-A", `--config=${join(ROOT, "deno.json")}`);
const COMMAND = BUNDLE && !BINARY ? onThisRuntime(BUNDLE, ...DENO_FLAGS) : FROM_SOURCE;
const LONGEST_RUN_MS = 150_000;

/** Starts `ork` on the runtime that runs the tests. It can reach no cluster but one that the test names. */
export function startOrk(args, { env = {}, input = "", cwd = ROOT, command = COMMAND } = {}) {
  const isolated = { ...process.env, KUBECONFIG: join(ROOT, "no-such-kubeconfig"), KUBERNETES_SERVICE_HOST: "" };
  const child = spawn(command[0], [...command.slice(1), ...args], { cwd, env: { ...isolated, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => output[name] += text);
  child.stdin.on("error", () => {}).end(input);
  const timer = setTimeout(() => child.kill("SIGKILL"), LONGEST_RUN_MS);
  const ended = new Promise((resolve) => child.on("close", (code) => resolve({ ...output, code })));
  ended.then(() => clearTimeout(timer));

  /** The first match of `pattern` in a stream, once it is there. */
  function printed(name, pattern) {
    return new Promise((resolve, reject) => {
      function look() {
        const match = pattern.exec(output[name]);
        if (match) resolve(match);
      }
      child[name].on("data", look);
      look();
      ended.then(() => reject(new Error(`ork ended without printing ${pattern}:\n${output.stderr}`)));
    });
  }

  // After `child.kill`, Deno reports the signal in place of the exit code, even if the process handled it.
  function stop(signal = "SIGTERM") {
    try {
      if (child.exitCode === null && child.signalCode === null) process.kill(child.pid, signal);
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
    return ended;
  }

  return { child, ended, printed, stop };
}

export function ork(args, options) {
  return startOrk(args, options).ended;
}

/** Runs `test` with a temporary folder that holds these files. */
export async function inFolder(files, test) {
  const folder = mkdtempSync(join(tmpdir(), "ork-cli-"));
  try {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    return await test(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Occupies a loopback port. It gives undefined if the port is occupied already. */
export function holdPort(port) {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.on("error", () => resolve(undefined)).listen(port, "127.0.0.1", () => resolve(server));
  });
}
