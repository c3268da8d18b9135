import type { Credentials } from "./credentials.ts";

/** Where an API server is, and how to know that it is the right one. */
export interface Endpoint {
  /** Its path, if any, is a prefix of every request's path. */
  url: URL;
  /** PEM. The system's authorities are trusted unless given. */
  ca?: string;
  /** The name to expect in the server's certificate, if not the URL's host. */
  serverName?: string;
  insecure?: boolean;
  proxy?: URL;
}

/** All that is needed to make requests, from a kubeconfig or from the pod's account. */
export interface Access {
  endpoint: Endpoint;
  credentials: Credentials;
  /** Sent with every request. */
  headers: Record<string, string | string[]>;
  namespace: string;
  inPod: boolean;
  /** Where the credentials are from, for messages. */
  origin: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;

/** The URL's host, without the brackets of an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port) || ({ "https:": 443, "http:": 80 }[url.protocol] ?? 1080);
}

/** The URL without any password that it holds. */
export function displayUrl(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname.replace(/\/+$/, "")}`;
}
