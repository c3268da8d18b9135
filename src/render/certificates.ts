// What a Secret with `tls` asks for. The keys are made as it is written.
import { formatTime } from "../common/calendar.ts";
import { shortHash } from "../common/hash.ts";
import { asList, asObject, asText, getPath } from "../common/json.ts";
import { mergeOver } from "../common/merge.ts";
import { HOST_PROBLEM } from "../compile/aging.ts";
import { TLS } from "../compile/shorthands/tls.ts";
import { RenderError } from "../expression/errors.ts";
import { evaluate, type Scope } from "../expression/evaluate.ts";
import { partOf, type Value } from "../expression/expression.ts";
import type { KubeObject } from "../kube/objects.ts";
import {
  AUTHORITY_ANNOTATION,
  CERTIFICATE_ANNOTATION,
  EXPIRES_AT_ANNOTATION,
  isHost,
  LONGEST_NAME,
  MOST_HOSTS,
  SHORTEST_LIFE_MS,
} from "../metadata/certificate.ts";
import { rotationMarks, rotationsOf } from "../metadata/rotation.ts";
import type { Target } from "./candidates.ts";
import { durationIn } from "./rotation.ts";

export interface CertificateRequest {
  readonly commonName: string;
  readonly dnsNames: string[];
  readonly lifeMs: number;
  readonly authority: Target;
}

export function requestOf(tls: Value, authority: Target, scope: Scope): CertificateRequest {
  const fields = asObject(evaluate(tls, TLS, scope));
  const placeOf = (key: string) => partOf(tls, [key]) ?? tls;
  const given = [...new Set(asList(fields.dnsNames).map(asText).filter(Boolean))];
  if (given.length > MOST_HOSTS) throw new RenderError(placeOf("dnsNames"), `It is limited to ${MOST_HOSTS} names`);
  const wrong = given.findIndex((name) => !isHost(name));
  if (wrong >= 0) throw new RenderError(placeOf("dnsNames"), `Name ${wrong + 1} ${HOST_PROBLEM}`);
  const commonName = asText(fields.commonName) || given[0];
  if (!commonName) throw new RenderError(tls, 'Neither "commonName" nor "dnsNames" gives a name');
  if (commonName.length > LONGEST_NAME || /\p{Cc}|\p{Cs}/u.test(commonName)) {
    throw new RenderError(placeOf("commonName"), `Expected at most ${LONGEST_NAME} printable characters`);
  }
  const lifeMs = durationIn(asText(fields.validFor) || "1y", SHORTEST_LIFE_MS, placeOf("validFor"));
  // Clients look for a host only among the alternative names.
  const dnsNames = given.length > 0 ? given.sort() : [commonName].filter(isHost);
  return { commonName, dnsNames, lifeMs: Math.floor(lifeMs / 1000) * 1000, authority };
}

export function withRequest(manifest: KubeObject, request: CertificateRequest, live?: KubeObject): KubeObject {
  const { commonName, dnsNames, lifeMs, authority } = request;
  const annotations = {
    [CERTIFICATE_ANNOTATION]: JSON.stringify({ commonName, dnsNames, seconds: lifeMs / 1000 }),
    // The loss of the authority is no change to what it has issued.
    [AUTHORITY_ANNOTATION]: authority.live
      ? shortHash(asText(getPath(authority.live, ["data", "ca.crt"])))
      : live?.metadata.annotations?.[AUTHORITY_ANNOTATION],
  };
  return mergeOver(manifest, { metadata: { annotations } }) as KubeObject;
}

/** The annotations of a certificate that is issued now, in the place of `live`. */
export function issueMarks({ lifeMs }: CertificateRequest, now: number, live?: KubeObject): Record<string, string> {
  return { ...rotationMarks(live ? rotationsOf(live) + 1 : 0, now), [EXPIRES_AT_ANNOTATION]: formatTime(now + lifeMs) };
}
