import { Buffer } from "node:buffer";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { codeOf, UserError } from "../common/errors.ts";
import { asList, getKey, type JsonObject } from "../common/json.ts";
import type { Access, Endpoint, Environment } from "./access.ts";
import { type CredentialServices, readNamedFile, readTokenFile, rereadCredentials } from "./credentials.ts";
import { credentialsOf, impersonationOf } from "./kubeconfig-user.ts";
import { currentContextOf, type KubeconfigEntry, readKubeconfigs, selectContext } from "./kubeconfig.ts";
import { parseProxyUrl, proxyFromEnvironment } from "./proxy-settings.ts";

export interface ClusterTarget {
  kubeconfig?: string;
  context?: string;
}

const SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Looks where kubectl does: the given file, the files in KUBECONFIG, ~/.kube/config, and then the pod's account. */
export async function findAccess(
  target: ClusterTarget,
  env: Environment,
  services: CredentialServices,
): Promise<Access> {
  const paths = target.kubeconfig ? [target.kubeconfig] : defaultPaths(env);
  const files = await readKubeconfigs(paths, Boolean(target.kubeconfig));
  const name = target.context || currentContextOf(files);
  if (!name && !target.kubeconfig && env.KUBERNETES_SERVICE_HOST) return podAccess(env, services);
  if (files.length === 0) {
    const tried = paths.map((path) => `"${path}"`).join(" or ");
    throw new UserError(
      `There is no kubeconfig at ${tried}: pass --kubeconfig, or start a local cluster with "ork dev"`,
    );
  }
  const { context, cluster, user } = selectContext(files, name);
  const endpoint = await endpointOf(cluster, env);
  // Like kubectl, never send credentials in clear text.
  const trustedUser = endpoint.url.protocol === "https:" ? user : undefined;
  return {
    endpoint,
    credentials: credentialsOf(trustedUser, clusterInfoOf(cluster, endpoint), env, services),
    headers: user ? impersonationOf(user) : {},
    namespace: context.text("namespace") ?? "default",
    inPod: false,
    origin: `the context "${context.name}" in "${context.file}"`,
  };
}

function defaultPaths(env: Environment): string[] {
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (listed.length > 0) return listed;
  try {
    return [join(env.HOME || homedir(), ".kube", "config")];
  } catch {
    // A container's user often has no home.
    return [join("~", ".kube", "config")];
  }
}

async function endpointOf(cluster: KubeconfigEntry, env: Environment): Promise<Endpoint> {
  const server = cluster.text("server") ?? "";
  const url = URL.parse(server.includes("://") ? server : `https://${server}`);
  if (!url || !/^https?:$/.test(url.protocol)) throw cluster.error(`server must be an http(s) URL, got "${server}"`);
  const ca = await cluster.pem("certificate-authority");
  const insecure = cluster.flag("insecure-skip-tls-verify");
  if (ca && insecure) throw cluster.error("it has both a certificate authority and insecure-skip-tls-verify");
  const proxyUrl = cluster.text("proxy-url");
  const proxy = proxyUrl ? parseProxyUrl(proxyUrl, `proxy-url in "${cluster.file}"`) : proxyFromEnvironment(url, env);
  return { url, ca, insecure, proxy, serverName: cluster.text("tls-server-name") };
}

function clusterInfoOf(cluster: KubeconfigEntry, { ca, insecure, serverName }: Endpoint): JsonObject {
  const extension = asList(cluster.fields.extensions)
    .find((item) => getKey(item, "name") === "client.authentication.k8s.io/exec");
  return {
    "server": cluster.text("server"),
    "tls-server-name": serverName,
    "insecure-skip-tls-verify": insecure || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster.text("proxy-url"),
    "config": getKey(extension, "extension"),
  };
}

async function podAccess(env: Environment, services: CredentialServices): Promise<Access> {
  const directory = env.ORK_SERVICE_ACCOUNT_DIR || SERVICE_ACCOUNT_DIR;
  const host = env.KUBERNETES_SERVICE_HOST!;
  const address = `${host.includes(":") ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT || 443}`;
  const url = URL.parse(`https://${address}`);
  if (!url) throw new UserError(`KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT give a bad address "${address}"`);
  // As for kubectl, only the token has to be there.
  const optional = (name: string) =>
    readNamedFile("pod's service account file", join(directory, name)).catch((error: Error) => {
      if (codeOf(error.cause) !== "ENOENT") throw error;
      return undefined;
    });
  const ca = await optional("ca.crt");
  const namespace = env.POD_NAMESPACE || (await optional("namespace"))?.trim() || "default";
  const tokenFile = join(directory, "token");
  return {
    endpoint: { url, ca, proxy: proxyFromEnvironment(url, env) },
    credentials: rereadCredentials(async () => ({ authorization: await readTokenFile(tokenFile) }), services),
    headers: {},
    namespace,
    inPod: true,
    origin: "the pod's service account",
  };
}
