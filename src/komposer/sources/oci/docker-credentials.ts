// Reads what `docker login`, `oras login`, `helm registry login` and their credential helpers have stored.
import { Buffer } from "node:buffer";
import { spawn } from "node:child_process";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { whenFinished } from "../../../common/child.ts";
import { codeOf } from "../../../common/errors.ts";
import { asObject, asText, entriesOf, type Json, type JsonObject, jsonObjectIn } from "../../../common/json.ts";
import { quote } from "../../../katalog/diagnostics.ts";
import type { Environment } from "../../../kube/access.ts";
import { type Credentials, SourceError } from "../download.ts";
import { isDockerHub } from "./reference.ts";

/** An identity token is an OAuth refresh token, which only the token server takes. */
export type RegistryCredentials = Credentials | { type: "identity"; token: string };

const HELPER_TIMEOUT_MS = 30_000;
const LONGEST_ANSWER = 1 << 20;
const DOCKER_HUB_KEY = "https://index.docker.io/v1/";

export async function storedCredentials(
  host: string,
  env: Environment,
  signal: AbortSignal,
): Promise<RegistryCredentials | undefined> {
  const home = env.HOME || homedir();
  return await storedIn(join(env.DOCKER_CONFIG || join(home, ".docker"), "config.json"), host, env, signal) ??
    await storedIn(helmLoginsPath(env, home), host, env, signal);
}

function helmLoginsPath(env: Environment, home: string): string {
  const usual = process.platform === "darwin" ? join(home, "Library", "Preferences") : join(home, ".config");
  const base = env.XDG_CONFIG_HOME || (process.platform === "win32" && env.APPDATA) || usual;
  return env.HELM_REGISTRY_CONFIG || join(env.HELM_CONFIG_HOME || join(base, "helm"), "registry", "config.json");
}

async function storedIn(
  path: string,
  host: string,
  env: Environment,
  signal: AbortSignal,
): Promise<RegistryCredentials | undefined> {
  const text = await readFile(path, "utf8").catch((error) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return "";
    throw new SourceError(`the stored credentials in ${JSON.stringify(path)} cannot be read (${codeOf(error)})`);
  });
  const config = jsonObjectIn(text.trim() || "{}");
  if (!config) throw new SourceError(`the stored credentials in ${JSON.stringify(path)} are not valid JSON`);
  const helper = asText(forHost(config.credHelpers, host)) || asText(config.credsStore);
  const helped = helper ? await askHelper(helper, isDockerHub(host) ? DOCKER_HUB_KEY : host, env, signal) : undefined;
  return helped ?? fromEntry(asObject(forHost(config.auths, host)));
}

/** Older versions of Docker wrote URLs as keys. */
function forHost(entries: Json | undefined, host: string): Json | undefined {
  const matches = entriesOf(asObject(entries)).filter(([key]) => {
    const named = key.toLowerCase().replace(/^https?:\/\//, "").split("/")[0]!;
    return named === host || (isDockerHub(named) && isDockerHub(host));
  });
  return (matches.find(([key]) => key === host) ?? matches[0])?.[1];
}

function fromEntry(entry: JsonObject): RegistryCredentials | undefined {
  if (asText(entry.registrytoken)) return { type: "bearer", token: asText(entry.registrytoken) };
  if (asText(entry.identitytoken)) return { type: "identity", token: asText(entry.identitytoken) };
  const pair = /^([^:]*):(.*)$/s.exec(Buffer.from(asText(entry.auth), "base64").toString());
  const [, username = asText(entry.username), password = asText(entry.password)] = pair ?? [];
  return username || password ? { type: "basic", username, password } : undefined;
}

/** What a helper prints is never shown, since it may hold the secret. */
async function askHelper(
  name: string,
  server: string,
  env: Environment,
  signal: AbortSignal,
): Promise<RegistryCredentials | undefined> {
  const program = `docker-credential-${name}`;
  const failure = (cause: string) => new SourceError(`Docker's credential helper ${quote(program)} ${cause}`);
  if (!/^[\w.-]+$/.test(name)) throw failure("is not a valid program name");
  let output = "";
  const ending = await new Promise<number | null | Error>((resolve) => {
    const child = spawn(program, ["get"], {
      env,
      signal: AbortSignal.any([signal, AbortSignal.timeout(HELPER_TIMEOUT_MS)]),
      stdio: ["pipe", "pipe", "ignore"],
    });
    child.stdout?.setEncoding("utf8").on("data", (text: string) => output = (output + text).slice(0, LONGEST_ANSWER));
    whenFinished(child.on("error", resolve), resolve);
    child.stdin?.on("error", () => {}).end(server);
  });
  signal.throwIfAborted();
  if (codeOf(ending) === "ENOENT") throw failure("is not on PATH");
  if (ending !== 0 && /credentials not found/i.test(output)) return undefined;
  const answer = ending === 0 ? jsonObjectIn(output) : undefined;
  if (!answer) throw failure(`gave no credentials for ${quote(server)}`);
  const [username, secret] = [asText(answer.Username), asText(answer.Secret)];
  if (!secret) return undefined;
  return username === "<token>" ? { type: "identity", token: secret } : { type: "basic", username, password: secret };
}
