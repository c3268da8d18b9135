// How a Secret shows that it has been rotated.
import { asObject } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { KEY_PREFIX } from "./marks.ts";

export const ROTATIONS_ANNOTATION = `${KEY_PREFIX}rotations`;
/** Added to a key, it names the value from before the last rotation. */
export const PREVIOUS = ".previous";

export function rotationsOf({ metadata }: KubeObject): number {
  const count = Number(metadata.annotations?.[ROTATIONS_ANNOTATION]);
  return Number.isSafeInteger(count) && count > 0 ? count : 0;
}

export function hasPrevious(secret: KubeObject): boolean {
  return Object.keys(asObject(secret.data)).some((key) => key.endsWith(PREVIOUS));
}
