// Where the kinds that run pods describe them.
import { asList, asObject, asText, getKey, getPath, type Json, type JsonObject } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { CRON_JOB, groupKindOfObject, JOB, STATEFUL_SET } from "./marks.ts";

type Path = readonly string[];

/** Where each kind has its pods' `metadata` and `spec`. */
export const POD_OF_KIND = new Map<string | undefined, Path>([
  ["/Pod", []],
  ...["apps/Deployment", STATEFUL_SET, "apps/DaemonSet", "apps/ReplicaSet", JOB]
    .map((kind) => [kind, ["spec", "template"]] as const),
  [CRON_JOB, ["spec", "jobTemplate", "spec", "template"]],
]);

export const CONTAINER_LISTS = ["initContainers", "containers"];

export function podPathOf(object: KubeObject): Path | undefined {
  return POD_OF_KIND.get(groupKindOfObject(object));
}

/** `list` is the path of the list that holds the container. */
export function containersOf(object: KubeObject): { list: Path; index: number; container: JsonObject }[] {
  const pod = podPathOf(object);
  return (pod ? CONTAINER_LISTS : []).flatMap((name) => {
    const list = [...pod!, "spec", name];
    return asList(getPath(object, list)).map((container, index) => ({ list, index, container: asObject(container) }));
  });
}

/** A container's image without its tag or digest. */
export function repositoryOf(container: Json | undefined): string {
  return asText(getKey(container, "image")).replace(/(:[^:/@]+)?(@.*)?$/, "");
}
