import { createHash } from "node:crypto";
import { RecentMap } from "./recent-map.ts";

const LONGEST_REMEMBERED = 200;
const remembered = new RecentMap<string>(256);

/** The first 32 hex digits of SHA-256: short enough for a label value. */
export function shortHash(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}

/** `shortHash`, for texts that keep coming back. */
export function rememberedHash(text: string): string {
  if (text.length > LONGEST_REMEMBERED) return shortHash(text);
  return remembered.get(text) ?? remembered.set(text, shortHash(text));
}
