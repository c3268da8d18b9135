// Decides what the shared certificates should become. A CA is trusted before it signs, and for a while after.
import { X509Certificate } from "node:crypto";
import { type CertificateAndKey, createAuthority, issueCertificate } from "../common/certificates.ts";
import { authoritiesOf, type Certificates } from "./certificate-store.ts";

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
/** Allows for API servers whose clocks are behind. */
const BACKDATE_MS = 60 * MINUTE_MS;
const RENEW_AT = 2 / 3;

export interface Schedule {
  leafLifeMs: number;
  authorityLifeMs: number;
  /** How long the API servers get to load a published bundle. */
  settleMs: number;
  /** How long a CA stays in the bundle after it has stopped signing. */
  overlapMs: number;
}

export const DEFAULT_SCHEDULE: Schedule = {
  leafLifeMs: 90 * DAY_MS,
  authorityLifeMs: 5 * 365 * DAY_MS,
  settleMs: MINUTE_MS,
  overlapMs: DAY_MS,
};

export interface RotationInput {
  now: number;
  host: string;
  schedule: Schedule;
  /** What someone has asked to have rotated. */
  request: string | undefined;
  /** The CA of the leaf that this replica presents. */
  presentedBy: string | undefined;
  isTrusted(authority: string): boolean;
}

export async function firstCertificates(input: RotationInput): Promise<Certificates> {
  const authority = await newAuthority(input);
  return { authority, leaf: await newLeaf(authority, [input.host], input), retired: [] };
}

/** Gives `current` itself if nothing is due. */
export async function advance(current: Certificates, input: RotationInput): Promise<Certificates> {
  const { now, host, schedule, request, presentedBy, isTrusted } = input;
  const until = new Date(now + schedule.overlapMs).toISOString();
  let result = current;

  const retired = current.retired.filter((ca) => Date.parse(ca.until) > now || ca.certificatePem === presentedBy);
  if (retired.length < current.retired.length) result = { ...result, retired };
  // Another replica recreated the Secret without the CA that we serve, so keep that CA trusted for a while.
  if (presentedBy && !authoritiesOf(result).includes(presentedBy)) {
    result = { ...result, retired: [...retired, { certificatePem: presentedBy, until }] };
  }

  if (!result.next || isDue(result.next, now)) {
    if (request === "ca" || isDue(result.authority, now)) result = { ...result, next: await newAuthority(input) };
  }
  const { authority, next, leaf } = result;
  // Once the old CA has expired nothing works anyway, so don't wait for the next one to be trusted.
  if (next && (isTrusted(next.certificatePem) || hasExpired(authority, now))) {
    const retired = [...result.retired, { certificatePem: authority.certificatePem, until }];
    return { authority: next, leaf: await newLeaf(next, [host], input), retired };
  }

  if (request === "leaf" || isDue(leaf, now)) return { ...result, leaf: await newLeaf(authority, [host], input) };
  // The other names stay until the next renewal, or replicas would take turns to replace them during a rollout.
  if (!leaf.hosts.includes(host)) {
    return { ...result, leaf: await newLeaf(authority, [...leaf.hosts, host], input) };
  }
  return result;
}

export function hasExpired({ certificatePem }: { certificatePem: string }, now: number): boolean {
  return Date.parse(new X509Certificate(certificatePem).validTo) <= now;
}

function isDue({ certificatePem }: CertificateAndKey, now: number): boolean {
  const { validFrom, validTo } = new X509Certificate(certificatePem);
  const issuedAt = Date.parse(validFrom) + BACKDATE_MS;
  return now >= issuedAt + (Date.parse(validTo) - issuedAt) * RENEW_AT;
}

function newAuthority({ now, schedule }: RotationInput): Promise<CertificateAndKey> {
  // Verifiers look a CA up by name, and a bundle holds several.
  const commonName = `Orkestra webhooks ${crypto.randomUUID()}`;
  return createAuthority({ commonName, ...validity(now, schedule.authorityLifeMs) });
}

async function newLeaf(
  authority: CertificateAndKey,
  hosts: string[],
  { now, schedule }: RotationInput,
): Promise<Certificates["leaf"]> {
  const request = { commonName: "Orkestra webhooks", usages: ["server" as const], hosts };
  return { ...await issueCertificate(authority, { ...request, ...validity(now, schedule.leafLifeMs) }), hosts };
}

function validity(now: number, lifeMs: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(now - BACKDATE_MS), notAfter: new Date(now + lifeMs) };
}
