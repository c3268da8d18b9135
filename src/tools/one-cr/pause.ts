import { conditionOf } from "../../metadata/conditions.ts";
import { isPaused, PAUSED_ANNOTATION } from "../../metadata/requests.ts";
import { hasOtherPaused, PAUSED, PAUSED_REASON } from "../../render/paused.ts";
import { pausedCondition } from "../../render/status.ts";
import { follow, type Target, WRITING } from "./target.ts";

/** Sets or removes the annotation. Returns false if the status could show that a runtime has seen it, and doesn't. */
export async function setPaused(target: Target, paused: boolean): Promise<boolean> {
  const { client, clock, kind, kind: { resource }, cr: { metadata } } = target;
  const patch = { metadata: { uid: metadata.uid, annotations: { [PAUSED_ANNOTATION]: paused ? "true" : null } } };
  const object = await client.patch(resource, metadata, patch, WRITING);
  if (paused && (!pausedCondition(object, kind, "", clock.date()) || hasOtherPaused(object))) return true;
  const isSeen = await follow(target, { resource, object }, (cr) => {
    const isOver = !cr || isPaused(cr) !== paused || (conditionOf(cr, PAUSED)?.reason === PAUSED_REASON) === paused;
    return isOver || undefined;
  });
  return !!isSeen;
}
