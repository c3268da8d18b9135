// The Secret that replicas share. Its name and format are stored, so every later release must keep reading them.
import { Buffer } from "node:buffer";
import { createPrivateKey, X509Certificate } from "node:crypto";
import * as z from "zod";
import type { CertificateAndKey } from "../common/certificates.ts";
import { UserError } from "../common/errors.ts";
import { asText, getKey, getPath, jsonObjectIn } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { KEY_PREFIX } from "../metadata/marks.ts";
import { certificateSecretName, type SecretOwner } from "../metadata/webhook-names.ts";

export const ROTATE_ANNOTATION = `${KEY_PREFIX}rotate`;
const OWNER_ANNOTATION = `${KEY_PREFIX}certificates-of`;
const DATA_KEY = "certificates.json";
const FORMAT = 1;

export interface Certificates {
  /** The CA that signed `leaf`. */
  authority: CertificateAndKey;
  leaf: CertificateAndKey & { hosts: string[] };
  /** The next CA. It is already in the bundle, and starts signing once every API server trusts it. */
  next?: CertificateAndKey;
  /** Former CAs, kept in the bundle for replicas that still serve a leaf that they signed. */
  retired: { certificatePem: string; until: string }[];
}

export function authoritiesOf({ authority, next, retired }: Certificates): string[] {
  // Sorted, so that a change of roles alone doesn't change the bundle.
  return [authority, ...next ? [next] : [], ...retired].map(({ certificatePem }) => certificatePem).sort();
}

/** Undefined if the content is damaged. Throws if a later release wrote it, as that must not be overwritten. */
export function readCertificates(secret: KubeObject): Certificates | undefined {
  const stored = jsonObjectIn(Buffer.from(asText(getPath(secret, ["data", DATA_KEY])), "base64"));
  const format = getKey(stored, "v");
  if (typeof format === "number" && format > FORMAT) {
    throw new UserError(`It is in format ${format}, from a later release: upgrade, or delete the Secret`);
  }
  const pair = z.object({ certificatePem: z.string(), keyPem: z.string() });
  const { data } = z.object({
    authority: pair,
    leaf: pair.extend({ hosts: z.array(z.string()) }),
    next: pair.optional(),
    retired: z.array(z.object({ certificatePem: z.string(), until: z.iso.datetime() })),
  }).safeParse(stored);
  return format === FORMAT && data && isSound(data) ? data : undefined;
}

/** Keeps whatever others have added to `live`, but removes the rotate annotation. */
export function secretOf(
  certificates: Certificates,
  owner: SecretOwner & { namespace: string },
  live: KubeObject | undefined,
): KubeObject {
  const { [ROTATE_ANNOTATION]: _, ...annotations } = live?.metadata.annotations ?? {};
  return {
    ...live,
    apiVersion: "v1",
    kind: "Secret",
    metadata: {
      ...live?.metadata,
      name: certificateSecretName(owner),
      namespace: owner.namespace,
      annotations: { ...annotations, [OWNER_ANNOTATION]: `${owner.instance}/${owner.katalog}` },
    },
    data: { [DATA_KEY]: Buffer.from(JSON.stringify({ v: FORMAT, ...certificates })).toString("base64") },
  };
}

function isSound({ authority, leaf, next, retired }: Certificates): boolean {
  try {
    return [authority, leaf, ...next ? [next] : []].every(keyMatches) &&
      retired.every(({ certificatePem }) => new X509Certificate(certificatePem).ca) &&
      new X509Certificate(leaf.certificatePem).verify(new X509Certificate(authority.certificatePem).publicKey);
  } catch {
    return false;
  }
}

/** Throws if either can't be parsed. */
export function keyMatches({ certificatePem, keyPem }: CertificateAndKey): boolean {
  return new X509Certificate(certificatePem).checkPrivateKey(createPrivateKey(keyPem));
}
