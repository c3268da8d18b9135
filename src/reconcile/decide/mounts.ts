// Finds the Secrets, ConfigMaps and accounts that an object's pods can't start without.
import type { KubeObject } from "../../kube/objects.ts";
import { CONFIG_MAP, SECRET } from "../../metadata/marks.ts";
import { childKey } from "../../render/candidates.ts";
import { isOfKind, referencesIn } from "../../render/references.ts";

export const MOUNTABLE = [SECRET, CONFIG_MAP, "/ServiceAccount"];

/** As keys of children. */
export function mountsOf({ apiVersion, kind, metadata, spec }: KubeObject): Set<string> {
  return new Set(
    referencesIn({ apiVersion, kind, metadata, spec }).flatMap((reference) =>
      MOUNTABLE.filter((groupKind) => isOfKind(reference, { kind: groupKind.slice(1), plural: "" }))
        .map((groupKind) => childKey(groupKind, reference))
    ),
  );
}
