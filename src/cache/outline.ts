import { asList, entriesOf, getKey, getPath, type Json, type JsonObject, withPath } from "../common/json.ts";
import { NETWORK_POLICY } from "../expression/access-limits.ts";
import type { KubeObject } from "../kube/objects.ts";
import { groupKindOfObject } from "../metadata/marks.ts";
import { CONTAINER_LISTS, podPathOf } from "../metadata/pods.ts";

/**
 * What `managedFields` can't tell of a child: the order of its containers and variables, and the defaults that follow
 * from other fields. With these at hand, an ordinary update needs no read.
 */
export function outlineOf(object: KubeObject): JsonObject {
  const { spec } = object;
  if (groupKindOfObject(object) === NETWORK_POLICY) return { spec: only(spec, "egress", "policyTypes") };
  if (getKey(spec, "clusterIP") === "None") return { spec: only(spec, "clusterIP") };
  const pod = podPathOf(object);
  if (!pod) return {};
  return CONTAINER_LISTS.reduce((outline, name) => {
    const path = [...pod, "spec", name];
    const containers = asList(getPath(object, path)).map(outlineOfContainer);
    return containers.length > 0 ? withPath(outline, path, containers) : outline;
  }, { spec: only(spec, "strategy") });
}

function outlineOfContainer(container: Json): JsonObject {
  const env = asList(getKey(container, "env"));
  const outline = only(container, "name", "image", "imagePullPolicy");
  return env.length > 1 ? { ...outline, env: env.map((variable) => only(variable, "name")) } : outline;
}

function only(value: Json | undefined, ...keys: string[]): JsonObject {
  return Object.fromEntries(entriesOf(Object.fromEntries(keys.map((key) => [key, getKey(value, key)]))));
}
