// What a Secret with `tls` and its authority hold.
import { isIP } from "node:net";
import { KEY_PREFIX, SECRET } from "./marks.ts";
import { fitName } from "./names.ts";

/** What was asked for, and a digest of the authority. They are in the hash, so a change of either updates the Secret. */
export const CERTIFICATE_ANNOTATION = `${KEY_PREFIX}certificate`;
export const AUTHORITY_ANNOTATION = `${KEY_PREFIX}authority`;
/** A digest of those and of what was issued, which tells whether an update can keep that. */
export const ISSUED_ANNOTATION = `${KEY_PREFIX}issued`;
export const EXPIRES_AT_ANNOTATION = `${KEY_PREFIX}expires-at`;

export const CERTIFICATE_KEYS = ["tls.crt", "tls.key", "ca.crt"];
export const AUTHORITY_KEYS = ["ca.crt", "ca.key"];
export const AUTHORITY_SUFFIX = "-ca";

export const MOST_HOSTS = 100;
export const LONGEST_NAME = 253;
/** A certificate's times are whole seconds, and it is renewed after two thirds of its life. */
export const SHORTEST_LIFE_MS = 3_000;

const HOST = /^(\*\.)?(\w([-\w]{0,61}\w)?\.)*\w([-\w]{0,61}\w)?$/;

export function authorityName(secretName: string): string {
  return fitName(secretName + AUTHORITY_SUFFIX, SECRET);
}

export function isHost(name: string): boolean {
  return name.length <= LONGEST_NAME && (HOST.test(name) || (isIP(name) !== 0 && !name.includes("%")));
}

/** Rendering is pure, so it makes no keys. They take the place of these as the Secret is written. */
export function placeholders(keys: readonly string[]): Record<string, string> {
  return Object.fromEntries(keys.map((key) => [key, "<generated>"]));
}
