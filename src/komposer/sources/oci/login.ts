// Answers a registry's challenge with the credentials to repeat the request with.
import { Buffer } from "node:buffer";
import { asText, jsonObjectIn } from "../../../common/json.ts";
import { MIB } from "../../../common/numbers.ts";
import type { Environment } from "../../../kube/access.ts";
import { type Credentials, SourceError } from "../download.ts";
import { fetchTimeout, type Reply, request, requirePrivacy, statusError } from "../request.ts";
import type { RegistryCredentials } from "./docker-credentials.ts";
import { mayBePlain } from "./reference.ts";

const MOST_TOKEN_BYTES = MIB;

export interface Login {
  /** The registry's 401. */
  challenge: Reply;
  scope: string;
  credentials: RegistryCredentials | undefined;
  env: Environment;
  signal: AbortSignal;
}

export async function logIn(login: Login): Promise<Credentials | undefined> {
  const { challenge, scope, credentials, env, signal } = login;
  // Over plain HTTP, an attacker could change the challenge to name their own token server.
  if (credentials) requirePrivacy(challenge.url);
  const bearer = /(?:^|,)\s*bearer\s+(.*)/i.exec(challenge.headers.get("www-authenticate") ?? "")?.[1];
  if (bearer === undefined) return credentials?.type === "identity" ? undefined : credentials;
  const pairs = [...bearer.matchAll(/(\w+)=(?:"([^"]*)"|([^\s,]*))/g)];
  const parameter = (name: string) => pairs.find(([, key]) => key!.toLowerCase() === name)?.slice(2).join("");
  const realm = URL.parse(parameter("realm") ?? "");
  if (!realm || realm.username || realm.password) throw new SourceError("the registry names no valid token server");
  const isPlain = realm.protocol === "http:" && challenge.url.protocol === "http:" && mayBePlain(realm, env);
  if (realm.protocol !== "https:" && !isPlain) throw new SourceError("the registry's token server does not use HTTPS");
  const query = new URLSearchParams({ service: parameter("service") ?? "", scope });
  let reply: Pick<Reply, "status" | "body" | "authenticated">;
  if (credentials?.type === "identity") reply = await redeem(credentials.token, realm, query, login);
  else {
    for (const [key, value] of query) realm.searchParams.set(key, value);
    // An access token that the registry won't take directly, such as GitHub's, serves as a password here.
    const basic: Credentials | undefined = credentials?.type === "bearer"
      ? { type: "basic", username: "token", password: credentials.token }
      : credentials;
    reply = await request(realm, { credentials: basic, env, signal, limit: MOST_TOKEN_BYTES });
  }
  if (reply.status !== 200) {
    const { message, transient } = statusError(reply);
    throw new SourceError(message.replace("the server", "the registry's token server"), { transient });
  }
  const answer = jsonObjectIn(reply.body);
  const token = asText(answer?.token) || asText(answer?.access_token);
  if (!token) throw new SourceError("the registry's token server sent no token");
  return { type: "bearer", token, isPublic: !credentials };
}

/** The secret is in the body, which `request` would send on after a redirect, so none is followed. */
async function redeem(token: string, realm: URL, query: URLSearchParams, { env, signal }: Login) {
  requirePrivacy(realm);
  const grant = { grant_type: "refresh_token", refresh_token: token, client_id: "ork" };
  const body = new URLSearchParams([...query, ...Object.entries(grant)]);
  const bounded = AbortSignal.any([signal, AbortSignal.timeout(fetchTimeout(env))]);
  try {
    const response = await fetch(realm, { method: "POST", body, redirect: "manual", signal: bounded });
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      if ((size += chunk.length) > MOST_TOKEN_BYTES) break;
      chunks.push(chunk);
    }
    return { status: response.status, body: Buffer.concat(chunks), authenticated: true };
  } catch {
    signal.throwIfAborted();
    throw new SourceError("the registry's token server did not answer", { transient: true });
  }
}
