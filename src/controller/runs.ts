// Tells a rollout which revision each run of an operation began with, from the cached records.
import { whenLoaded } from "../cache/not-loaded.ts";
import type { ObjectCache } from "../cache/object-cache.ts";
import { asText, getPath } from "../common/json.ts";
import type { Store } from "../engine/store.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import type { Marks } from "../metadata/marks.ts";
import { recordIn, recordName } from "../metadata/record.ts";
import type { Host } from "../rollout/host.ts";

export function runsIn(cache: ObjectCache, marks: Marks): Host["runs"] {
  /** Each step of a rollout asks for every CR. */
  const known = new WeakMap<KubeObject, { uid: unknown; revision: string }>();
  let store: Store | undefined;
  return {
    async load(signal) {
      store = await whenLoaded(() => cache.records(), signal);
    },
    revisionOf(cr) {
      const object = store?.get(keyOf(recordName({ cr, marks })));
      if (!object) return undefined;
      if (!known.has(object)) {
        const { uid, operations } = recordIn(object);
        known.set(object, { uid, revision: asText(getPath(operations, ["run", "revision"])) });
      }
      const { uid, revision } = known.get(object)!;
      return uid === cr.metadata.uid && revision ? revision : undefined;
    },
  };
}
