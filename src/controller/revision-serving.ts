import { NotLoaded } from "../cache/not-loaded.ts";
import type { Revision } from "../compile/revision.ts";
import type { KubeObject } from "../kube/objects.ts";
import { groupKindOfObject } from "../metadata/marks.ts";
import type { Peer } from "./peers.ts";
import type { Services } from "./services.ts";

/** The revision that serves another entry's CR. Throws `NotLoaded` while that entry is still finding it out. */
export function revisionServing(
  object: KubeObject,
  peers: () => readonly Peer[],
  { writers, changes }: Services,
): Revision | undefined {
  const isKnown = () =>
    peers().every((peer) =>
      (peer.kind?.resource ?? peer.revision.entry.apiTypes).kind !== object.kind || !peer.isLoading(object)
    );
  if (!isKnown()) throw new NotLoaded((signal) => changes.until(isKnown, signal));
  return peers().find((peer) => writers.isChosen(peer, groupKindOfObject(object)))?.revisionFor(object);
}
