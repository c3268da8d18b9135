// Where the webhooks listen, and how the API server is told to reach them.
import { Buffer } from "node:buffer";
import { UserError } from "../common/errors.ts";
import type { JsonObject } from "../common/json.ts";
import { formatAddress, type ListenAddress } from "../common/listen.ts";
import { isLoopback } from "../common/loopback.ts";
import { hostOf } from "../kube/access.ts";

export const DEFAULT_WEBHOOK_PORT = 8443;

export interface WebhookSettings {
  /** Port 8443 unless given: on every interface in a pod, and on loopback elsewhere. */
  listen?: ListenAddress;
  /** At most one of `url` and `service`. */
  url?: URL;
  service?: ServiceAddress;
  /** Paths of PEM files. Without them, the runtime makes its own certificates. */
  tls?: { cert: string; key: string };
  admission?: boolean;
}

export interface ServiceAddress {
  /** The runtime's own, unless given. */
  namespace?: string;
  name: string;
  port: number;
}

/** How the API server reaches the webhooks. */
export interface Target {
  /** The name that it expects in the certificate. */
  readonly host: string;
  readonly description: string;
  clientConfig(path: string, bundle: string | undefined): JsonObject;
}

interface Place {
  inPod: boolean;
  namespace: string;
  /** The API server's URL. */
  server: string;
}

const LABEL = "[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?";
const SERVICE = new RegExp(`^(?:(${LABEL})/)?(${LABEL})(?::(\\d{1,5}))?$`);
const EVERY_INTERFACE = ["0.0.0.0", "::"];

export function parseWebhookUrl(text: string): URL {
  const url = URL.parse(text);
  if (url?.protocol !== "https:" || url.username || url.password || url.search || url.hash) {
    throw new UserError("Use an https:// URL with no user, query or fragment, such as https://ork.example.com:8443");
  }
  return url;
}

export function parseWebhookService(text: string): ServiceAddress {
  const [, namespace, name, digits = "443"] = SERVICE.exec(text) ?? [];
  const port = Number(digits);
  if (!name || port < 1 || port > 65535) throw new UserError("Use [NAMESPACE/]NAME[:PORT], such as operators/ork:443");
  return { namespace, name, port };
}

export function listenAddressOf({ listen }: WebhookSettings, { inPod }: Place): ListenAddress {
  return listen ?? { host: inPod ? "0.0.0.0" : "127.0.0.1", port: DEFAULT_WEBHOOK_PORT };
}

/** Refuses to guess, since a CRD that points at the wrong address can't be read in its other versions. */
export function checkReachable({ url, service }: WebhookSettings, { inPod, server }: Place): void {
  if (url || service || (!inPod && isLoopback(hostOf(new URL(server))))) return;
  const byUrl = "--webhook-url https://HOST:PORT";
  const flags = inPod ? `--webhook-service NAME, or ${byUrl}` : `${byUrl}, with --webhook-listen`;
  throw new UserError(`The API server at ${server} must be told how to reach the webhooks: pass ${flags}`);
}

export function targetOf({ url, service }: WebhookSettings, bound: ListenAddress, place: Place): Target {
  if (service) {
    const { namespace = place.namespace, name, port } = service;
    const host = `${name}.${namespace}.svc`;
    return {
      host,
      description: `https://${host}:${port}`,
      clientConfig: (path, bundle) => withBundle({ service: { namespace, name, port, path } }, bundle),
    };
  }
  const local = EVERY_INTERFACE.includes(bound.host) ? { ...bound, host: "127.0.0.1" } : bound;
  const base = url ?? new URL(`https://${formatAddress(local)}`);
  const description = base.origin + base.pathname.replace(/\/+$/, "");
  const host = hostOf(base);
  return { host, description, clientConfig: (path, bundle) => withBundle({ url: description + path }, bundle) };
}

function withBundle(config: JsonObject, bundle: string | undefined): JsonObject {
  return bundle === undefined ? config : { ...config, caBundle: Buffer.from(bundle).toString("base64") };
}
