import { createHash } from "node:crypto";

/** The first 32 hex digits of SHA-256: short enough for a label value. */
export function shortHash(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}
