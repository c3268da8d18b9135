// What a render read from its World, so that the caller knows which changes can alter the result.
import type { KindQuery } from "../kube/builtin-kinds.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { ObjectQuery, World } from "./world.ts";

/** The CR's own children aren't listed: each is the `live` of its `Child`. */
export type Read =
  | {
    readonly is: "objects";
    readonly kind: KindInfo;
    readonly query: ObjectQuery;
    readonly found: readonly KubeObject[];
  }
  | { readonly is: "missing kind"; readonly query: KindQuery };

/** `world`, adding whatever is read through it to `reads`. */
export function recordingReads(world: World, reads: Read[]): World {
  const { marks, kind, namespaces, meter, secrecy, now, timeline } = world;
  return {
    marks,
    kind,
    namespaces,
    meter,
    secrecy,
    now,
    timeline,
    ledger: world.ledger,
    showsSettled: world.showsSettled,
    podsOf: world.podsOf,
    child: (kind, name) => world.child(kind, name),
    answerTo: (question) => world.answerTo?.(question),
    reportsStatus: (kind) => world.reportsStatus(kind),
    gatesOver: (object) => world.gatesOver?.(object),
    lastAccepted: (object, reader) => world.lastAccepted?.(object, reader),
    findKind(query) {
      const found = world.findKind(query);
      if (!found) reads.push({ is: "missing kind", query });
      return found;
    },
    read(kind, query) {
      const found = world.read(kind, query);
      reads.push({ is: "objects", kind, query, found });
      return found;
    },
    inVersion(object, kind) {
      const { name, namespace } = object.metadata;
      const found = world.inVersion?.(object, kind);
      if (found) reads.push({ is: "objects", kind, query: { name, namespace }, found: [found] });
      return found;
    },
  };
}
