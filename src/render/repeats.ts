// kubectl takes a pod whose lists repeat a key, and an apply refuses it. This gives the same pod without the repeats.
import {
  asList,
  asObject,
  asText,
  canonicalJson,
  contains,
  getKey,
  getPath,
  type Json,
  withPath,
} from "../common/json.ts";
import { withoutRepeatedVariables } from "./repeated-variables.ts";
import type { KubeObject } from "../kube/objects.ts";
import { containersOf, podPathOf } from "../metadata/pods.ts";

export function withoutRepeats(manifest: KubeObject): KubeObject {
  const pod = podPathOf(manifest);
  if (!pod) return manifest;
  const lists = [
    { path: [...pod, "spec", "imagePullSecrets"], tidy: distinct },
    { path: [...pod, "spec", "hostAliases"], tidy: oneForEachAddress },
    ...containersOf(manifest).flatMap(({ list, index }) => [
      { path: [...list, String(index), "env"], tidy: withoutRepeatedVariables },
      { path: [...list, String(index), "ports"], tidy: oneForEachPort },
    ]),
  ];
  return lists.reduce((object, { path, tidy }) => {
    const items = asList(getPath(object, path));
    return items.length > 1 ? withPath(object, path, tidy(items)) : object;
  }, manifest);
}

function distinct(items: readonly Json[]): Json[] {
  return [...new Map(items.map((item) => [canonicalJson(item), item])).values()];
}

function oneForEachAddress(aliases: readonly Json[]): Json[] {
  return [...Map.groupBy(aliases, (alias) => asText(getKey(alias, "ip"))).values()].map((same) =>
    same.length === 1
      ? same[0]!
      : { ...asObject(same[0]), hostnames: distinct(same.flatMap((alias) => asList(getKey(alias, "hostnames")))) }
  );
}

/** Two names for one port stay, for the server to refuse: something may refer to either. */
function oneForEachPort(ports: readonly Json[]): Json[] {
  const keyOf = (port: Json) => `${getKey(port, "containerPort")} ${getKey(port, "protocol") ?? "TCP"}`;
  return [...Map.groupBy(ports, keyOf).values()].flatMap((same) => {
    const joined = same.map(asObject).reduce((all, port) => ({ ...all, ...port }));
    return same.every((port) => contains(joined, port)) ? [joined] : same;
  });
}
