// Puts keys and certificates in the place of a manifest's placeholders, as it is written.
import { Buffer } from "node:buffer";
import { type CertificateAndKey, createAuthority, issueCertificate } from "../../common/certificates.ts";
import { shortHash } from "../../common/hash.ts";
import { asText, getKey, type JsonObject } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type { KubeObject } from "../../kube/objects.ts";
import {
  AUTHORITY_ANNOTATION,
  CERTIFICATE_ANNOTATION,
  CERTIFICATE_KEYS,
  EXPIRES_AT_ANNOTATION,
  ISSUED_ANNOTATION,
} from "../../metadata/certificate.ts";
import { ROTATED_AT_ANNOTATION, ROTATIONS_ANNOTATION } from "../../metadata/rotation.ts";
import { type CertificateRequest, issueMarks } from "../../render/certificates.ts";
import { type Child, describe, isAuthority } from "../../render/child.ts";
import type { Desired } from "../../render/desired.ts";
import type { Blocker } from "../../render/progress.ts";
import type { Run } from "../run.ts";

/** For a client whose clock is behind. */
const BACKDATING_MS = 60_000;
/** An expiry would break the clients that hold it, and certifying the same key again would protect nothing. */
const AUTHORITY_ENDS = new Date(Date.UTC(2999, 0, 1));
const KEPT_ANNOTATIONS = [ROTATIONS_ANNOTATION, ROTATED_AT_ANNOTATION, EXPIRES_AT_ANNOTATION];

interface Filled {
  readonly desired: Desired;
  readonly isIssued?: boolean;
}

/** `live` is the Secret that is being updated or replaced. The result may land only on that version of it. */
export async function withKeys(run: Run, child: Child, desired: Desired, live?: KubeObject): Promise<Filled | Blocker> {
  const { now } = run.world.timeline;
  const { certificate } = child;
  function filled(data: JsonObject, annotations: JsonObject = {}): Desired {
    const over = { data, metadata: { annotations, resourceVersion: live?.metadata.resourceVersion } };
    const [manifest, managed] = [desired.manifest, desired.managed].map((part) => mergeOver(part, over) as KubeObject);
    return { ...desired, manifest: run.writer.mask.note(manifest!), managed: managed! };
  }
  if (isAuthority(child)) {
    const commonName = `${child.name.namespace}/${child.name.name}`.slice(-64);
    const made = await createAuthority({
      commonName,
      notBefore: new Date(now - BACKDATING_MS),
      notAfter: AUTHORITY_ENDS,
    });
    return { desired: filled({ "ca.crt": encoded(made.certificatePem), "ca.key": encoded(made.keyPem) }) };
  }
  if (!certificate) return { desired };

  const sealed = (data: JsonObject, marks: JsonObject) =>
    filled(data, { ...marks, [ISSUED_ANNOTATION]: sealOf(desired.manifest, data, marks) });
  const [data, marks] = [pick(live?.data, CERTIFICATE_KEYS), pick(live?.metadata.annotations, KEPT_ANNOTATIONS)];
  const isIntact = live?.metadata.annotations?.[ISSUED_ANNOTATION] === sealOf(desired.manifest, data, marks);
  if (isIntact && !child.rotation) return { desired: sealed(data, marks) };

  const { authority } = certificate;
  if (!authority.live) {
    return { reason: "Waiting", message: `${describe(child)} is waiting for ${describe(authority)}` };
  }
  const issued = await issue(certificate, authority.live, now).catch(() => undefined);
  if (issued) return { desired: sealed(issued, issueMarks(certificate, now, live)), isIssued: true };
  // The library's own message might quote the key.
  const message =
    `Cannot issue the certificate of ${describe(child)}: ${describe(authority)} must hold a certificate ` +
    'as "ca.crt", and its P-256 key in PKCS #8 as "ca.key". Put those back, or delete both Secrets';
  return { reason: "Refused", message, stalled: true };
}

async function issue(request: CertificateRequest, { data }: KubeObject, now: number): Promise<JsonObject> {
  const { commonName, dnsNames: hosts, lifeMs } = request;
  const decoded = (key: string) => Buffer.from(asText(getKey(data, key)), "base64").toString();
  const authority: CertificateAndKey = { certificatePem: decoded("ca.crt"), keyPem: decoded("ca.key") };
  const validity = {
    notBefore: new Date(now - Math.min(BACKDATING_MS, lifeMs / 10)),
    notAfter: new Date(now + lifeMs),
  };
  const made = await issueCertificate(authority, { commonName, hosts, usages: ["server", "client"], ...validity });
  return { "tls.crt": encoded(made.certificatePem), "tls.key": encoded(made.keyPem), "ca.crt": getKey(data, "ca.crt") };
}

/** It covers a private key, so it helps nobody guess anything. */
function sealOf({ metadata: { annotations } }: KubeObject, data: JsonObject, marks: JsonObject): string {
  const request = pick(annotations, [CERTIFICATE_ANNOTATION, AUTHORITY_ANNOTATION]);
  return shortHash(JSON.stringify([request, pick(data, CERTIFICATE_KEYS), pick(marks, KEPT_ANNOTATIONS)]));
}

function pick(from: KubeObject[string], keys: readonly string[]): JsonObject {
  return Object.fromEntries(keys.map((key) => [key, getKey(from, key)]));
}

function encoded(text: string): string {
  return Buffer.from(text).toString("base64");
}
