import type { X509Certificate } from "@peculiar/x509";
import { isIP } from "node:net";

export interface CertificateAndKey {
  certificatePem: string;
  /** PKCS #8. */
  keyPem: string;
}

export interface AuthorityRequest {
  commonName: string;
  notBefore: Date;
  notAfter: Date;
}

export interface LeafRequest extends AuthorityRequest {
  usages: readonly ("server" | "client")[];
  /** DNS names and IP addresses. */
  hosts?: readonly string[];
}

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const ANY_USAGE = "2.5.29.37.0";

export async function createAuthority({ commonName, ...validity }: AuthorityRequest): Promise<CertificateAndKey> {
  const x509 = await loadX509();
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: new x509.Name([{ CN: [{ utf8String: commonName }] }]),
    ...validity,
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return await asPem(certificate, keys);
}

/** `authority` must come from `createAuthority`, now or earlier. */
export async function issueCertificate(authority: CertificateAndKey, request: LeafRequest): Promise<CertificateAndKey> {
  const x509 = await loadX509();
  const keys = await generateKeys();
  const issuer = new x509.X509Certificate(authority.certificatePem);
  const issuerKey = x509.PemConverter.decodeFirst(authority.keyPem);
  const usages = { server: x509.ExtendedKeyUsage.serverAuth, client: x509.ExtendedKeyUsage.clientAuth };
  const hosts = (request.hosts ?? []).map(alternativeName);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: new x509.Name([{ CN: [{ utf8String: request.commonName }] }]),
    issuer: issuer.subjectName,
    notBefore: request.notBefore,
    notAfter: request.notAfter,
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: await crypto.subtle.importKey("pkcs8", issuerKey, ALGORITHM, false, ["sign"]),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(request.usages.map((usage) => usages[usage])),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(hosts.length > 0 ? [new x509.SubjectAlternativeNameExtension(hosts)] : []),
    ],
  });
  if (!await certificate.verify({ publicKey: issuer.publicKey, signatureOnly: true })) {
    throw new Error("Cannot issue a certificate: the authority's key is not that of its certificate");
  }
  return await asPem(certificate, keys);
}

/** Whether a certificate's extended key usage, if it has one, allows a server. Deno's `node:crypto` doesn't show it. */
export async function mayServe(certificatePem: string): Promise<boolean> {
  const x509 = await loadX509();
  const extension = new x509.X509Certificate(certificatePem).getExtension(x509.ExtendedKeyUsageExtension);
  return extension?.usages.some((usage) => usage === x509.ExtendedKeyUsage.serverAuth || usage === ANY_USAGE) ?? true;
}

function alternativeName(host: string): { type: "ip" | "dns"; value: string } {
  // The library misreads an IPv6 address that ends in dotted digits, and a URL spells those in hex.
  const value = isIP(host) === 6 ? new URL(`http://[${host}]`).hostname.slice(1, -1) : host;
  return { type: isIP(host) ? "ip" : "dns", value };
}

async function loadX509(): Promise<typeof import("@peculiar/x509")> {
  // The library refuses to load without this polyfill.
  await import("reflect-metadata");
  return await import("@peculiar/x509");
}

function generateKeys(): Promise<CryptoKeyPair> {
  return crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
}

async function asPem(certificate: X509Certificate, { privateKey }: CryptoKeyPair): Promise<CertificateAndKey> {
  const { PemConverter } = await loadX509();
  const key = PemConverter.encode(await crypto.subtle.exportKey("pkcs8", privateKey), "PRIVATE KEY");
  return { certificatePem: `${certificate.toString("pem")}\n`, keyPem: `${key}\n` };
}
