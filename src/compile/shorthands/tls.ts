// The `tls` of a Secret, and the second Secret that comes with it.
import { listOf, objectOf, STRING } from "../../kube/field-type.ts";
import { AUTHORITY_KEYS, placeholders } from "../../metadata/certificate.ts";
import type { Shorthand } from "./shorthand.ts";

export const TLS = objectOf({ commonName: STRING, dnsNames: listOf(STRING), validFor: STRING });

/** `secrets` is the shorthand of the Secret that it signs for. */
export function authorityFor({ apiVersion, kind, suffix }: Shorthand): Shorthand {
  return { apiVersion, kind, suffix, expand: () => ({ stringData: placeholders(AUTHORITY_KEYS) }) };
}
