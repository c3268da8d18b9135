// The annotations by which people ask something of the runtime for one CR.
import type { KubeObject } from "../kube/objects.ts";

export const PAUSED_ANNOTATION = "orkestra.orkspace.io/paused";

export function isPaused(cr: KubeObject): boolean {
  return cr.metadata.annotations?.[PAUSED_ANNOTATION] === "true";
}
