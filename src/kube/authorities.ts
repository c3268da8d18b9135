import { X509Certificate } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";
import tls from "node:tls";

/** Debian, Red Hat (two), SUSE and Alpine. */
const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const FOLDERS = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

let known: { settings: string; certificates: X509Certificate[] } | undefined;

/** What is trusted where nothing else is named: the machine's authorities and the runtime's. They are read once. */
export function systemAuthorities(): X509Certificate[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR, DENO_CERT } = process.env;
  const settings = JSON.stringify([SSL_CERT_FILE, SSL_CERT_DIR, DENO_CERT]);
  if (known?.settings === settings) return known.certificates;
  const files = SSL_CERT_FILE ? [SSL_CERT_FILE] : BUNDLES;
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : FOLDERS;
  known = { settings, certificates: read(DENO_CERT ? [...files, DENO_CERT] : files, folders) };
  return known.certificates;
}

/** The runtimes can read these too, but Deno ignores SSL_CERT_DIR, and Node takes no list and prints its complaints. */
function read(files: readonly string[], folders: readonly string[]): X509Certificate[] {
  const hasKeychain = ["darwin", "win32"].includes(process.platform);
  const texts = [...tls.getCACertificates("default"), ...hasKeychain ? tls.getCACertificates("system") : []];
  const listed = folders.flatMap((folder) => orNone(() => readdirSync(folder).map((name) => join(folder, name))));
  for (const path of [...files, ...listed]) texts.push(...orNone(() => [readFileSync(path, "utf8")]));
  return certificatesIn(texts.join("\n"));
}

/** Each once. As for kubectl, one that is damaged doesn't spoil the rest. */
export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  const distinct = new Map(blocks.map((block) => [block.replace(/\s/g, ""), block]));
  return [...distinct.values()].flatMap((block) => orNone(() => [new X509Certificate(block)]));
}

function orNone<T>(attempt: () => T[]): T[] {
  try {
    return attempt();
  } catch {
    return [];
  }
}
