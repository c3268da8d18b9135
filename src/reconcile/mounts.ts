// Finds the Secrets, ConfigMaps and accounts that an object's pods can't start without.
import { asList, entriesOf, getKey, isObject, type Json } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { CONFIG_MAP, SECRET } from "../plan/marks.ts";
import { childKey } from "../plan/slots.ts";

const ACCOUNT = "/ServiceAccount";

export const MOUNTABLE = [SECRET, CONFIG_MAP, ACCOUNT];

/** The fields of a pod's spec that name one: by text, by a map with `name`, or by a list of those. */
const KIND_OF_FIELD = new Map([
  ...["secret", "secretName", "secretRef", "secretKeyRef", "imagePullSecrets"].map((field) => [field, SECRET] as const),
  ...["configMap", "configMapRef", "configMapKeyRef"].map((field) => [field, CONFIG_MAP] as const),
  ["serviceAccountName", ACCOUNT],
]);

/** As keys of children. */
export function mountsOf({ metadata: { namespace }, spec }: KubeObject): Set<string> {
  const found = new Set<string>();
  function visit(value: Json | undefined, groupKind?: string): void {
    const name = isObject(value) ? getKey(value, "name") : value;
    if (groupKind && typeof name === "string") found.add(childKey(groupKind, { name, namespace }));
    for (const item of asList(value)) visit(item, groupKind);
    if (isObject(value)) { for (const [field, item] of entriesOf(value)) visit(item, KIND_OF_FIELD.get(field)); }
  }
  visit(spec);
  return found;
}
