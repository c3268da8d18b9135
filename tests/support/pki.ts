// Certificates of every shape that a cluster or a proxy may have, which the runtime's own issuer would never make.
import "reflect-metadata";
import * as x509 from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 864e5;

/** Self-signed without an `issuer`. `chain` is the certificate with those above it, but for the root. */
export async function certify(name, { issuer, isAuthority = false, hosts = [], usage, isExpired = false } = {}) {
  const keys = await crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const names = hosts.map((value) => ({ type: /^\d/.test(value) ? "ip" : "dns", value }));
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: `CN=${issuer?.name ?? name}`,
    notBefore: new Date(Date.now() - 2 * DAY_MS),
    notAfter: new Date(Date.now() + (isExpired ? -DAY_MS : DAY_MS)),
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: (issuer?.keys ?? keys).privateKey,
    extensions: [
      new x509.BasicConstraintsExtension(isAuthority, undefined, true),
      ...usage ? [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage[usage]])] : [],
      ...names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : [],
    ],
  });
  const pem = `${certificate.toString("pem")}\n`;
  const key = x509.PemConverter.encode(await crypto.subtle.exportKey("pkcs8", keys.privateKey), "PRIVATE KEY");
  return { name, keys, pem, key, issuer, chain: pem + (issuer?.issuer ? issuer.chain : "") };
}
