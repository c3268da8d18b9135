import { spawn } from "node:child_process";
import process from "node:process";
import { whenFinished } from "../common/child.ts";
import type { Clock } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { codeOf, messageOf, UserError } from "../common/errors.ts";
import { asList, asObject, getKey, type JsonObject, jsonObjectIn, stringifyJson } from "../common/json.ts";
import type { Environment } from "./access.ts";
import { bearer, type CredentialSource } from "./credentials.ts";
import type { KubeconfigEntry } from "./kubeconfig.ts";

type Plugin = ReturnType<typeof pluginOf>;

const VERSIONS = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
// Long enough for someone to sign in through a browser.
const DEADLINE_MS = 180_000;
const LONGEST_OUTPUT = 1 << 20;
const EXPIRY_MARGIN_MS = 10_000;

/** Credentials from a program that prints an `ExecCredential`. `cluster` is what it is told, if it asks. */
export function execSource(
  exec: KubeconfigEntry,
  cluster: JsonObject,
  env: Environment,
  clock: Clock,
): CredentialSource {
  const plugin = pluginOf(exec, cluster, env);
  return async (signal) => {
    const status = statusOf(plugin, await run(plugin, clock, signal));
    const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status;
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

function pluginOf(exec: KubeconfigEntry, cluster: JsonObject, env: Environment) {
  const [command, apiVersion = ""] = [exec.text("command"), exec.text("apiVersion")];
  if (!command) throw exec.error("exec has no command");
  if (!VERSIONS.includes(apiVersion)) {
    throw exec.error(`exec.apiVersion must be ${VERSIONS.join(" or ")}, got "${apiVersion}"`);
  }
  const added = asList(exec.fields.env).map((item) => [getKey(item, "name"), String(getKey(item, "value") ?? "")]);
  return {
    apiVersion,
    command: /[/\\]/.test(command) ? exec.path("command")! : command,
    args: asList(exec.fields.args).map(String),
    env: { ...env, ...Object.fromEntries(added) } as Environment,
    installHint: exec.text("installHint"),
    interactiveMode: exec.text("interactiveMode"),
    cluster: exec.flag("provideClusterInfo") ? cluster : undefined,
  };
}

function statusOf(plugin: Plugin, output: string): JsonObject {
  const reply = jsonObjectIn(output);
  if (!reply) throw failure(plugin, "did not print JSON");
  if (reply.kind !== "ExecCredential" || reply.apiVersion !== plugin.apiVersion) {
    throw failure(plugin, `did not print an ExecCredential of "${plugin.apiVersion}", which the kubeconfig asks for`);
  }
  return asObject(reply.status);
}

function run(plugin: Plugin, clock: Clock, signal: AbortSignal): Promise<string> {
  const interactive = plugin.interactiveMode !== "Never" && process.stdin.isTTY === true;
  if (plugin.interactiveMode === "Always" && !interactive) throw failure(plugin, "needs a terminal, and there is none");
  const { apiVersion, cluster } = plugin;
  const info = { apiVersion, kind: "ExecCredential", spec: { interactive, cluster } };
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
    whenFinished(child, (code, killedBy) => {
      cancelDeadline();
      if (code === 0) return resolve(output);
      const ending = killedBy ? `was ended by ${killedBy}` : `failed with exit code ${code}`;
      reject(failure(plugin, complaint.trim() ? `${ending}: ${complaint}` : ending));
    }, () => !jsonObjectIn(output));
  });
}

function failure(plugin: Plugin, problem: string): UserError {
  return new UserError(`The credential plugin "${plugin.command}" ${problem.trim().replace(/\s+/g, " ")}`);
}
