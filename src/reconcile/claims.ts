// Finds the claims of a StatefulSet, which aren't children and so aren't watched.
import { getPath } from "../common/json.ts";
import { hasCode } from "../kube/errors.ts";
import { type ApiResource, keyOf, type KubeObject, type ObjectName } from "../kube/objects.ts";
import { selectorOfName } from "../kube/paths.ts";
import { MAX_CHILDREN } from "../render/candidates.ts";
import { claimTemplateNames } from "../render/desired.ts";
import type { Child } from "../render/render.ts";
import type { Pass } from "./pass.ts";

const CLAIMS: ApiResource = {
  group: "",
  version: "v1",
  kind: "PersistentVolumeClaim",
  plural: "persistentvolumeclaims",
  namespaced: true,
  hasStatus: true,
};

export function claimsOfSet({ desired, name: { name, namespace } }: Child, most = MAX_CHILDREN): ObjectName[] {
  if (!desired) return [];
  const first = Number(getPath(desired.manifest, ["spec", "ordinals", "start"]) ?? 0);
  const length = Math.min(Number(getPath(desired.manifest, ["spec", "replicas"]) ?? 1), most);
  return claimTemplateNames(desired.manifest).flatMap((template) =>
    Array.from({ length }, (_, index) => ({ name: `${template}-${name}-${first + index}`, namespace }))
  );
}

/** A list, because a runtime needs no `get` on the claims of its StatefulSets. */
export async function findClaim({ context, signal }: Pass, name: ObjectName): Promise<KubeObject | undefined> {
  try {
    const selection = { namespace: name.namespace, fieldSelector: selectorOfName(name.name), signal };
    return (await context.client.list(CLAIMS, selection)).items.find(({ metadata }) => !metadata.deletionTimestamp);
  } catch (error) {
    if (hasCode(error, 403)) return undefined;
    throw error;
  }
}

export function describeClaim(name: ObjectName): string {
  return `${CLAIMS.kind} ${keyOf(name)}`;
}
