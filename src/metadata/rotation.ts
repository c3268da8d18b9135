// How a Secret shows that it has been rotated. All of it is in the metadata, so reading it takes no secret value.
import { formatTime } from "../common/calendar.ts";
import type { KubeObject } from "../kube/objects.ts";
import { EXPIRES_AT_ANNOTATION } from "./certificate.ts";
import { KEY_PREFIX } from "./marks.ts";

export const ROTATIONS_ANNOTATION = `${KEY_PREFIX}rotations`;
export const ROTATED_AT_ANNOTATION = `${KEY_PREFIX}rotated-at`;
/** The keys that the last rotation added, so that its end removes none of a user's. */
export const PREVIOUS_ANNOTATION = `${KEY_PREFIX}previous`;
/** On a workload's pod template: a digest for each id in `restartOn`. */
export const RESTART_ANNOTATION = `${KEY_PREFIX}restart-on`;
export const RESTART_PATH = ["spec", "template", "metadata", "annotations", RESTART_ANNOTATION];
/** Added to a key, it names the value from before the last rotation. */
export const PREVIOUS = ".previous";

export function rotationsOf({ metadata }: KubeObject): number {
  const count = Number(metadata.annotations?.[ROTATIONS_ANNOTATION]);
  return Number.isSafeInteger(count) && count > 0 ? count : 0;
}

/** When it got its values. Undefined for one that comes from a file, and doesn't say. */
export function rotatedAt({ metadata: { annotations, creationTimestamp } }: KubeObject): number | undefined {
  return [annotations?.[ROTATED_AT_ANNOTATION], creationTimestamp].map((time) => Date.parse(time ?? ""))
    .find(Number.isFinite);
}

export function previousKeysOf({ metadata }: KubeObject): string[] {
  return metadata.annotations?.[PREVIOUS_ANNOTATION]?.split(",").filter((key) => key.endsWith(PREVIOUS)) ?? [];
}

/** Whether its last rotation has yet to end. */
export function hasPrevious({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[PREVIOUS_ANNOTATION] !== undefined;
}

export function rotationMarks(count: number, at: number): Record<string, string> {
  return { [ROTATIONS_ANNOTATION]: String(count), [ROTATED_AT_ANNOTATION]: formatTime(at) };
}

/** `secret` as templates see it. */
export function withRotation(secret: KubeObject): KubeObject {
  const at = rotatedAt(secret);
  const rotation = {
    count: rotationsOf(secret),
    at: at === undefined ? undefined : formatTime(at),
    inProgress: hasPrevious(secret),
    expiresAt: secret.metadata.annotations?.[EXPIRES_AT_ANNOTATION],
  };
  return { ...secret, rotation };
}
