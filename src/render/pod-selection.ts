// Gives a NetworkPolicy without `podSelector` the CR's own pods. To Kubernetes it means every pod in the namespace.
import { getPath, type JsonObject, withPath } from "../common/json.ts";
import { lacksPodSelector, POD_SELECTOR } from "../compile/network-policies.ts";
import { NETWORK_POLICY } from "../expression/access-limits.ts";
import type { Path } from "../expression/expression.ts";
import type { KubeObject } from "../kube/objects.ts";
import { ADOPTED_LABEL, groupKindOfObject, INSTANCE_LABEL, NAMESPACE } from "../metadata/marks.ts";
import { POD_OF_KIND } from "../metadata/pods.ts";
import { keepsItsSelector } from "./adopted/siblings.ts";
import type { Candidate, Target } from "./candidates.ts";

export interface PodSelection {
  /** Whether some policy takes the default, so that all of the CR's pods need a label. */
  readonly isUsed: boolean;
  /** Whether some pods, such as a Job's, don't have the label by which Services select. */
  readonly hasOtherPods: boolean;
  /** The namespaces that the CR has made, or is. */
  readonly ownNamespaces: ReadonlySet<string | undefined>;
}

/** A declared namespace counts as the CR's before it exists. That is safe, since a policy waits for its namespace. */
export function podSelectionOf(cr: KubeObject, candidates: Candidate[], hasOtherJobs: boolean): PodSelection {
  const made = candidates.filter(({ groupKind, target }) =>
    groupKind === NAMESPACE && !target?.live?.metadata.labels?.[ADOPTED_LABEL]
  );
  return {
    isUsed: candidates.some(({ groupKind, declaration, target }) =>
      groupKind === NETWORK_POLICY && lacksPodSelector(declaration) && !(target && keepsItsSelector({ target }))
    ),
    hasOtherPods: hasOtherJobs ||
      candidates.some(({ groupKind, declaration }) => POD_OF_KIND.has(groupKind) && !declaration.shorthand?.isWorkload),
    ownNamespaces: new Set([
      ...made.flatMap(({ target }) => target?.name.name ?? []),
      ...groupKindOfObject(cr) === NAMESPACE ? [cr.metadata.name] : [],
    ]),
  };
}

/** A policy with its selector, or a workload with the label that this needs. */
export function withPodSelection(
  manifest: KubeObject,
  { groupKind, name }: Target,
  instance: string,
  { isUsed, hasOtherPods, ownNamespaces }: PodSelection,
): KubeObject {
  // Pods such as a Job's get a different value, or a Service would send traffic to them.
  const other = `${instance}-other`;
  const isInOwnNamespace = ownNamespaces.has(name.namespace);
  if (groupKind === NETWORK_POLICY) {
    const own: JsonObject = hasOtherPods
      ? { matchExpressions: [{ key: INSTANCE_LABEL, operator: "In", values: [instance, other] }] }
      : { matchLabels: { [INSTANCE_LABEL]: instance } };
    return withDefault(manifest, POD_SELECTOR, isInOwnNamespace ? {} : own);
  }
  const pod = isUsed && !isInOwnNamespace && POD_OF_KIND.get(groupKind);
  return pod ? withDefault(manifest, [...pod, "metadata", "labels", INSTANCE_LABEL], other) : manifest;
}

function withDefault(manifest: KubeObject, path: Path, value: JsonObject | string): KubeObject {
  return getPath(manifest, path) ? manifest : withPath(manifest, path, value);
}
