import type { ApiResource } from "../../../src/kube/objects.ts";

export function resource(group: string, kind: string, namespaced = true): ApiResource {
  return { group, version: "v1", kind, plural: `${kind.toLowerCase()}s`, namespaced, hasStatus: false };
}
