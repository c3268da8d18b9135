import { spawn } from "node:child_process";
import process from "node:process";
import type { Clock } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { codeOf, messageOf, UserError } from "../common/errors.ts";
import { asObject, type JsonObject, parseJson, stringifyJson } from "../common/json.ts";
import type { Environment } from "./access.ts";
import { bearer, type CredentialSource } from "./credentials.ts";

export interface ExecPlugin {
  apiVersion: string;
  command: string;
  args: string[];
  env: Environment;
  installHint?: string;
  interactiveMode?: string;
  /** Set when the plugin asks for `provideClusterInfo`. */
  cluster?: JsonObject;
}

// Long enough for someone to sign in through a browser.
const DEADLINE_MS = 180_000;
const LONGEST_OUTPUT = 1 << 20;
const EXPIRY_MARGIN_MS = 10_000;

/** Credentials from a program that prints an `ExecCredential`. */
export function execSource(plugin: ExecPlugin, clock: Clock): CredentialSource {
  return async (signal) => {
    const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = statusOf(
      plugin,
      await run(plugin, clock, signal),
    );
    const certificate = cert && key ? { cert: String(cert), key: String(key) } : undefined;
    if (!certificate && (cert || key)) throw failure(plugin, "gave only one of a certificate and its key");
    if (!certificate && !token) throw failure(plugin, "gave neither a token nor a certificate");
    const remaining = expirationTimestamp ? Date.parse(String(expirationTimestamp)) - clock.date().getTime() : Infinity;
    if (Number.isNaN(remaining)) throw failure(plugin, `gave a bad expirationTimestamp "${expirationTimestamp}"`);
    const authorization = token ? bearer(String(token), `the credential plugin "${plugin.command}"`) : undefined;
    // Plugins hand back their own cached token until it expires, so never ask more than once a second.
    return { credential: { authorization, certificate }, lifetimeMs: Math.max(remaining - EXPIRY_MARGIN_MS, 1000) };
  };
}

function statusOf(plugin: ExecPlugin, output: string): JsonObject {
  let reply: JsonObject;
  try {
    reply = asObject(parseJson(output));
  } catch {
    // The parser's message would quote the output, which may be a secret.
    throw failure(plugin, "did not print JSON");
  }
  if (reply.kind !== "ExecCredential" || reply.apiVersion !== plugin.apiVersion) {
    throw failure(plugin, `did not print an ExecCredential of "${plugin.apiVersion}", which the kubeconfig asks for`);
  }
  return asObject(reply.status);
}

function run(plugin: ExecPlugin, clock: Clock, signal: AbortSignal): Promise<string> {
  const interactive = plugin.interactiveMode !== "Never" && process.stdin.isTTY === true;
  if (plugin.interactiveMode === "Always" && !interactive) throw failure(plugin, "needs a terminal, and there is none");
  const info = {
    apiVersion: plugin.apiVersion,
    kind: "ExecCredential",
    spec: { interactive, cluster: plugin.cluster },
  };
  return new Promise((resolve, reject) => {
    const child = spawn(plugin.command, plugin.args, {
      env: { ...plugin.env, KUBERNETES_EXEC_INFO: stringifyJson(info) },
      stdio: [interactive ? "inherit" : "ignore", "pipe", "pipe"],
    });
    let output = "";
    let complaint = "";
    function stop(problem: string): void {
      cancelDeadline();
      child.kill("SIGKILL");
      child.stdout?.destroy();
      child.stderr?.destroy();
      reject(failure(plugin, problem));
    }
    const cancelDeadline = clock.after(DEADLINE_MS, () => stop(`did not finish in ${formatDuration(DEADLINE_MS)}`));
    signal.addEventListener("abort", () => stop("was stopped"));
    child.stdout?.setEncoding("utf8").on("data", (text: string) => {
      output += text;
      if (output.length > LONGEST_OUTPUT) stop("printed more than 1 MiB");
    });
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      complaint = (complaint + text).slice(-500);
      // Prompts and sign-in links are for a person; in a log they would break its format.
      if (process.stderr.isTTY) process.stderr.write(text);
    });
    child.on("error", (error) => {
      cancelDeadline();
      const missing = `was not found${plugin.installHint ? `: ${plugin.installHint}` : ""}`;
      reject(failure(plugin, codeOf(error) === "ENOENT" ? missing : `could not be started: ${messageOf(error)}`));
    });
    child.on("close", (code, killedBy) => {
      cancelDeadline();
      if (code === 0) return resolve(output);
      const ending = killedBy ? `was ended by ${killedBy}` : `failed with exit code ${code}`;
      reject(failure(plugin, complaint.trim() ? `${ending}: ${complaint}` : ending));
    });
  });
}

function failure(plugin: ExecPlugin, problem: string): UserError {
  return new UserError(`The credential plugin "${plugin.command}" ${problem.trim().replace(/\s+/g, " ")}`);
}
