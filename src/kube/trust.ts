// Go's rule, and so kubectl's and Helm's: any trusted certificate may end a chain, be it a root, an intermediate or the
// server's own.
import type { X509Certificate } from "node:crypto";
import process from "node:process";
import { checkServerIdentity, type ConnectionOptions, type TLSSocket } from "node:tls";
import { mayServe } from "../common/certificates.ts";

/** The code of an error from `trustIn` or `verify`. */
export const UNTRUSTED = "CERT_UNTRUSTED";

export interface Trust {
  options: ConnectionOptions;
  /** Throws unless the peer is trusted. Nothing may be written before it has passed. */
  verify?(socket: TLSSocket): void;
}

export async function trustIn(certificates: readonly X509Certificate[], host: string): Promise<Trust> {
  // Given an empty list, a runtime would trust its own.
  if (certificates.length === 0) throw untrusted("no certificate of its authority can be read");
  const options: ConnectionOptions = {
    checkServerIdentity: (_name, certificate) => checkServerIdentity(host, certificate),
    allowPartialTrustChain: true,
    ca: certificates.map(String),
  };
  return process.versions.deno ? await underDeno(certificates, host, options) : { options };
}

/** Deno takes whatever it is given for an authority, expired or not, and knows no server by its own certificate. */
async function underDeno(given: readonly X509Certificate[], host: string, options: ConnectionOptions): Promise<Trust> {
  const now = Date.now();
  const current = given.filter(({ validFrom, validTo }) => Date.parse(validFrom) <= now && now <= Date.parse(validTo));
  // A root of X.509 version 1 has no extensions, so it can't say that it is an authority.
  const ca = current.filter((one) => one.ca || (one.subject === one.issuer && !one.subjectAltName)).map(String);
  const pins: X509Certificate[] = [];
  for (const one of current) {
    const namesHost = one.subjectAltName && !checkServerIdentity(host, one.toLegacyObject());
    if (namesHost && await mayServe(one.toString())) pins.push(one);
  }
  if (pins.length === 0) {
    if (ca.length === 0) throw untrusted("what is trusted has expired, or is neither an authority nor for this server");
    return { options: { ...options, ca } };
  }
  return {
    options: { ...options, ca, rejectUnauthorized: false },
    verify(socket) {
      const { raw } = socket.getPeerCertificate();
      if (pins.some((pin) => raw && pin.raw.equals(raw)) || (socket.authorized && ca.length > 0)) return;
      throw untrusted("it is neither the pinned one nor valid for this server from a trusted authority");
    },
  };
}

function untrusted(reason: string): Error {
  return Object.assign(new Error(reason), { code: UNTRUSTED });
}
