import { formatDuration } from "../../common/duration.ts";
import { keyOf, type KubeObject } from "../../kube/objects.ts";
import { conditionOf } from "../../metadata/conditions.ts";
import { OWNER_KEY, parseOwnerWords } from "../../metadata/marks.ts";
import { isPaused, PAUSED_ANNOTATION } from "../../metadata/requests.ts";
import { hasOtherPaused, PAUSED, PAUSED_REASON } from "../../render/paused.ts";
import { pausedCondition } from "../../render/status.ts";
import { follow, instancesOf, type Target, WRITING } from "./target.ts";

/** Sets or removes the annotation, and waits for the status to follow if it can. Returns any doubt that this has worked. */
export async function setPaused(target: Target, paused: boolean): Promise<string | undefined> {
  const { client, clock, kind, kind: { resource }, cr: { metadata }, timeoutMs } = target;
  const patch = { metadata: { uid: metadata.uid, annotations: { [PAUSED_ANNOTATION]: paused ? "true" : null } } };
  const object = await client.patch(resource, metadata, patch, WRITING);
  const canShow = !paused || (!!pausedCondition(object, kind, "", clock.date()) && !hasOtherPaused(object));
  const isSeen = canShow && await follow(target, { resource, object }, (cr) => {
    const isOver = !cr || isPaused(cr) !== paused || (conditionOf(cr, PAUSED)?.reason === PAUSED_REASON) === paused;
    return isOver || undefined;
  });
  if (isSeen) return undefined;
  if (paused && instancesOf(object).length === 0) return unmanaged(object);
  if (canShow) return `No runtime has shown this in the status in ${formatDuration(timeoutMs)}. It holds all the same`;
}

function unmanaged({ metadata }: KubeObject): string {
  const words = metadata.annotations?.[OWNER_KEY];
  if (!words) return "No runtime has worked on it yet. The annotation counts only if an entry manages it";
  const { groupKind, ...name } = parseOwnerWords(words);
  const owner = `${groupKind.split("/")[1]} ${keyOf(name)}`;
  return `It is a child of ${owner}, which goes on writing it. To stop that, pause ${owner}`;
}
