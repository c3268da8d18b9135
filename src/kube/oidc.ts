import { Buffer } from "node:buffer";
import { realpath, rename, stat, writeFile } from "node:fs/promises";
import { messageOf } from "../common/errors.ts";
import { asList, asObject, type JsonObject, jsonObjectIn } from "../common/json.ts";
import type { Environment } from "./access.ts";
import {
  basicAuthorization,
  bearer,
  type CredentialServices,
  type CredentialSource,
  readNamedFile,
  rereadCredentials,
} from "./credentials.ts";
import type { KubeconfigEntry } from "./kubeconfig.ts";
import { proxyFromEnvironment } from "./proxy-settings.ts";
import { Transport } from "./transport.ts";

interface Route {
  env: Environment;
  services: CredentialServices;
  signal: AbortSignal;
}

const TOKEN_KEYS = ["id-token", "refresh-token"];
const EXPIRY_MARGIN_MS = 10_000;

/** Credentials from a kubeconfig's `auth-provider`, which refreshes an OpenID Connect token when it expires. */
export function oidcSource(
  provider: KubeconfigEntry,
  env: Environment,
  services: CredentialServices,
): CredentialSource {
  const { clock, log } = services;
  const name = provider.text("name");
  if (name !== "oidc") throw provider.error(`Kubernetes has dropped the auth-provider "${name}": use an exec plugin`);
  let config = asObject(provider.fields.config);
  function remainingMs(): number {
    return expiryOf(String(config["id-token"])) - clock.date().getTime() - EXPIRY_MARGIN_MS;
  }
  return async (signal) => {
    if (remainingMs() <= 0) {
      // Providers may accept a refresh token only once, so the file is shared with kubectl in both directions.
      config = { ...config, ...asObject((await readStored(provider)).config?.toJSON()) };
      if (remainingMs() <= 0) {
        config = await refresh(provider, config, { env, services, signal });
        await saveTokens(provider, config).catch((error) => {
          log.warn("Cannot save the refreshed OIDC token", { file: provider.file, error: messageOf(error) });
        });
      }
    }
    const authorization = bearer(String(config["id-token"] ?? ""), `the OIDC provider of "${provider.name}"`);
    return { credential: { authorization }, lifetimeMs: Math.max(remainingMs(), 1000) };
  };
}

function expiryOf(token: string): number {
  return Number(jsonObjectIn(Buffer.from(token.split(".")[1] ?? "", "base64url"))?.exp) * 1000 || 0;
}

async function refresh(provider: KubeconfigEntry, config: JsonObject, route: Route): Promise<JsonObject> {
  const settings = provider.withFields(config);
  function required(key: string): string {
    const value = settings.text(key);
    if (!value) throw provider.error(`its OIDC token has expired and it has no ${key}: sign in again`);
    return value;
  }
  const form = new URLSearchParams({ grant_type: "refresh_token", refresh_token: required("refresh-token") });
  const [issuer, clientId] = [required("idp-issuer-url"), required("client-id")];
  const secret = settings.text("client-secret");
  const ca = await settings.pem("idp-certificate-authority");
  try {
    const about = await callIssuer(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`, ca, route);
    const methods = asList(about.token_endpoint_auth_methods_supported);
    const basic = secret && (methods.length === 0 || methods.includes("client_secret_basic"));
    if (!basic) form.set("client_id", clientId);
    if (!basic && secret) form.set("client_secret", secret);
    const login = basic ? basicAuthorization(encodeURIComponent(clientId), encodeURIComponent(secret)) : undefined;
    const tokens = await callIssuer(String(about.token_endpoint), ca, route, { form, login });
    if (!tokens.id_token) throw new Error("its answer has no id_token");
    return { ...config, "id-token": tokens.id_token, "refresh-token": tokens.refresh_token || config["refresh-token"] };
  } catch (error) {
    throw provider.error(`"${issuer}" did not refresh its OIDC token: ${messageOf(error)}`);
  }
}

async function callIssuer(
  address: string,
  ca: string | undefined,
  { env, services, signal }: Route,
  post?: { form: URLSearchParams; login: string | undefined },
): Promise<JsonObject> {
  const url = URL.parse(address);
  if (url?.protocol !== "https:") throw new Error(`"${address}" is not an https URL`);
  const endpoint = { url: new URL(url.origin), ca, proxy: proxyFromEnvironment(url, env) };
  const credentials = rereadCredentials(() => Promise.resolve({ authorization: post?.login }), services);
  const transport = new Transport({ endpoint, credentials, headers: {} }, { clock: services.clock }, "OIDC provider");
  const { status, text } = await transport.send({
    verb: post ? "create" : "get",
    method: post ? "POST" : "GET",
    path: url.pathname + url.search,
    body: post && { type: "application/x-www-form-urlencoded", text: post.form.toString() },
    signal,
  }).finally(() => transport.close());
  const reply = jsonObjectIn(text) ?? {};
  if (status === 200) return reply;
  throw new Error(`it answered ${status} ${reply.error_description ?? reply.error ?? ""}`.trim().replace(/\s+/g, " "));
}

/** The provider's kubeconfig as it is now, and the provider's settings in it. */
async function readStored({ file, name }: KubeconfigEntry) {
  const { isMap, isSeq, parseDocument } = await import("yaml");
  const document = parseDocument(await readNamedFile("kubeconfig", file));
  const users = document.get("users");
  const user = isSeq(users) ? users.items.find((item) => isMap(item) && String(item.get("name")) === name) : undefined;
  const config = isMap(user) ? user.getIn(["user", "auth-provider", "config"]) : undefined;
  return { document, config: isMap(config) ? config : undefined };
}

/** Keeps the file's comments and mode. */
async function saveTokens(provider: KubeconfigEntry, tokens: JsonObject): Promise<void> {
  const { document, config } = await readStored(provider);
  if (!config) throw new Error(`The user "${provider.name}" is no longer in it`);
  for (const key of TOKEN_KEYS) config.set(key, tokens[key]);
  const path = await realpath(provider.file);
  const draft = `${path}.${crypto.randomUUID()}`;
  await writeFile(draft, document.toString({ lineWidth: 0 }), { mode: (await stat(path)).mode });
  await rename(draft, path);
}
