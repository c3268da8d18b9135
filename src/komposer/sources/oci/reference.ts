import { isLoopback } from "../../../common/loopback.ts";
import { quote } from "../../../katalog/diagnostics.ts";
import type { Environment } from "../../../kube/access.ts";
import { SourceError } from "../download.ts";

export interface Reference {
  /** With its port, if it has one. */
  host: string;
  repository: string;
  tag?: string;
  digest?: string;
}

export const DIGEST = /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/;
const PARTS = /^oci:\/\/((?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::\d+)?)\/([^:@]+)(?::([^@]*))?(?:@(.*))?$/i;
const NAME_PART = /^[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DOCKER_HUB = ["docker.io", "index.docker.io", "registry-1.docker.io"];

export function parseReference(text: string): Reference {
  if (/^[^/]*\/\/[^/]*@/.test(text)) throw new SourceError("credentials do not go in the reference");
  const [, host, repository = "", tag, digest] = PARTS.exec(text) ?? [];
  if (!host || !URL.canParse(`https://${host}`)) {
    throw new SourceError("a reference has the form oci://HOST/NAME:TAG or oci://HOST/NAME@DIGEST");
  }
  if (!repository.split("/").every((part) => NAME_PART.test(part))) {
    throw new SourceError(`${quote(repository)} is not a valid name: use lower-case letters, digits and inner . _ - /`);
  }
  if (tag !== undefined && !TAG.test(tag)) {
    throw new SourceError(`${quote(tag)} is not a valid tag: use up to 128 letters, digits and . _ -`);
  }
  if (digest !== undefined && !DIGEST.test(digest)) {
    throw new SourceError(`${quote(digest)} is not a valid digest: use "sha256:" and 64 hexadecimal digits`);
  }
  return { host: host.toLowerCase(), repository, tag, digest };
}

export function isDockerHub(host: string): boolean {
  return DOCKER_HUB.includes(host);
}

export function originOf(host: string, env: Environment): string {
  if (isDockerHub(host)) return "https://registry-1.docker.io";
  const plain = new URL(`http://${host}`);
  const isSecure = host.endsWith(":443") || isListed(host, env.ORK_HTTPS_REGISTRIES);
  return !isSecure && mayBePlain(plain, env) ? plain.origin : new URL(`https://${host}`).origin;
}

export function mayBePlain({ hostname, port }: URL, env: Environment): boolean {
  return isLoopback(hostname) ||
    (port ? [`${hostname}:${port}`] : [hostname, `${hostname}:80`])
      .some((host) => isListed(host, env.ORK_PLAIN_HTTP_REGISTRIES));
}

function isListed(host: string, list = ""): boolean {
  return list.toLowerCase().split(/[\s,]+/).includes(host);
}
