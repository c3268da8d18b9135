// Answers a registry's challenge with the credentials to repeat the request with.
import { Buffer } from "node:buffer";
import { asText, jsonObjectIn } from "../../../common/json.ts";
import { MIB } from "../../../common/numbers.ts";
import type { Environment } from "../../../kube/access.ts";
import { type Credentials, SourceError } from "../download.ts";
import { type Reply, request, requirePrivacy, statusError } from "../request.ts";
import { bearerChallengeIn } from "./challenge.ts";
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
  const bearer = bearerChallengeIn(challenge.headers["www-authenticate"] ?? "");
  if (!bearer) return credentials?.type === "identity" ? undefined : credentials;
  const realm = URL.parse(bearer.get("realm") ?? "");
  if (!realm || realm.username || realm.password) throw new SourceError("the registry names no valid token server");
  const isPlain = realm.protocol === "http:" && challenge.url.protocol === "http:" && mayBePlain(realm, env);
  if (realm.protocol !== "https:" && !isPlain) throw new SourceError("the registry's token server does not use HTTPS");
  const service = bearer.get("service");
  // A mirror may know the repository by another name. Ours is asked for too, since a push needs more than one request.
  const scopes = new Set([...bearer.get("scope")?.match(/\S+/g) ?? [], scope]);
  const options = { env, signal, limit: MOST_TOKEN_BYTES };
  let reply: Reply;
  if (credentials?.type === "identity") {
    requirePrivacy(realm);
    const grant = { grant_type: "refresh_token", refresh_token: credentials.token, client_id: "ork" };
    const form = new URLSearchParams({ ...service && { service }, scope: [...scopes].join(" "), ...grant });
    const post = { method: "POST", headers: { "content-type": "application/x-www-form-urlencoded" }, staysPut: true };
    reply = { ...await request(realm, { ...options, ...post, body: Buffer.from(`${form}`) }), authenticated: true };
  } else {
    if (service) realm.searchParams.set("service", service);
    for (const one of scopes) realm.searchParams.append("scope", one);
    // An access token that the registry won't take directly, such as GitHub's, serves as a password here.
    const basic: Credentials | undefined = credentials?.type === "bearer"
      ? { type: "basic", username: "token", password: credentials.token }
      : credentials;
    reply = await request(realm, { ...options, credentials: basic });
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
