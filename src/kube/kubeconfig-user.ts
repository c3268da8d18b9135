import { Buffer } from "node:buffer";
import { asList, asObject, entriesOf, type JsonObject } from "../common/json.ts";
import type { Access, Environment } from "./access.ts";
import {
  basicAuthorization,
  bearer,
  type ClientCertificate,
  Credentials,
  type CredentialServices,
  readTokenFile,
  rereadCredentials,
} from "./credentials.ts";
import { execSource } from "./exec-plugin.ts";
import type { KubeconfigEntry } from "./kubeconfig.ts";
import { oidcSource } from "./oidc.ts";

const STATIC_KEYS = ["token", "tokenFile", "username", "client-certificate", "client-certificate-data"];

/** A user's credentials. `cluster` is what an exec plugin is told, if it asks. */
export function credentialsOf(
  user: KubeconfigEntry | undefined,
  cluster: JsonObject,
  env: Environment,
  services: CredentialServices,
): Credentials {
  if (!user) return rereadCredentials(() => Promise.resolve({}), services);
  const [exec, provider] = [user.child("exec"), user.child("auth-provider")];
  if (exec && !STATIC_KEYS.some((key) => user.text(key))) {
    return new Credentials(execSource(exec, cluster, env, services.clock), services.clock);
  }
  if (provider && !user.text("token") && !user.text("tokenFile")) {
    const source = oidcSource(provider, env, services);
    return new Credentials(async (signal) => {
      const { credential, lifetimeMs } = await source(signal);
      return { credential: { ...credential, certificate: await certificateOf(user) }, lifetimeMs };
    }, services.clock);
  }
  return rereadCredentials(
    async () => ({ authorization: await authorizationOf(user), certificate: await certificateOf(user) }),
    services,
  );
}

async function authorizationOf(user: KubeconfigEntry): Promise<string | undefined> {
  const [file, token, username] = [user.path("tokenFile"), user.text("token"), user.text("username")];
  try {
    if (file) return await readTokenFile(file);
  } catch (error) {
    if (!token) throw error;
  }
  if (token) return bearer(token, `the user "${user.name}" in "${user.file}"`);
  return username && basicAuthorization(username, user.text("password") ?? "");
}

async function certificateOf(user: KubeconfigEntry): Promise<ClientCertificate | undefined> {
  const [cert, key] = [await user.pem("client-certificate"), await user.pem("client-key")];
  if (!cert) return undefined;
  if (!key) throw user.error("it has a client certificate but no client-key");
  return { cert, key };
}

export function impersonationOf(user: KubeconfigEntry): Access["headers"] {
  const headers: Access["headers"] = {};
  function add(header: string, values: unknown[]): void {
    const texts = values.filter(Boolean).map(String);
    if (texts.some((text) => /[\x00-\x1f\x7f]/.test(text))) throw user.error(`${header} has a control character`);
    // Header values are written as Latin-1, and the server reads them as UTF-8.
    if (texts.length > 0) headers[header] = texts.map((text) => Buffer.from(text).toString("latin1"));
  }
  add("impersonate-user", [user.text("as")]);
  add("impersonate-uid", [user.text("as-uid")]);
  add("impersonate-group", asList(user.fields["as-groups"]));
  for (const [key, values] of entriesOf(asObject(user.fields["as-user-extra"]))) {
    add(`impersonate-extra-${encodeURIComponent(key).toLowerCase()}`, asList(values));
  }
  if (Object.keys(headers).length > 0 && !user.text("as")) throw user.error(`impersonation needs a user name in "as"`);
  return headers;
}
