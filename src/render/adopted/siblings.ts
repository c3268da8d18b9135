// Which of a CR's children are adopted, and which select which.
import {
  asList,
  asObject,
  canonicalJson,
  contains,
  getKey,
  getPath,
  isObject,
  type Json,
  type JsonObject,
  jsonObjectIn,
} from "../../common/json.ts";
import { lacksPodSelector } from "../../compile/network-policies.ts";
import { NETWORK_POLICY } from "../../expression/access-limits.ts";
import type { Path } from "../../expression/expression.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { ADOPTED_LABEL, INSTANCE_LABEL, SELECTOR_ANNOTATION, WORKLOAD_LABEL } from "../../metadata/marks.ts";
import { fitLabel } from "../../metadata/names.ts";
import { podPathOf } from "../../metadata/pods.ts";
import type { Candidate, Target } from "../candidates.ts";

export const SERVICE = "/Service";

/** Where each kind that selects pods has the labels. A label selector has them one level down. */
export const SELECTORS = new Map<string, Path>([
  [SERVICE, ["spec", "selector"]],
  ["policy/PodDisruptionBudget", ["spec", "selector", "matchLabels"]],
  [NETWORK_POLICY, ["spec", "podSelector", "matchLabels"]],
]);

export interface Sibling {
  readonly target: Target;
  readonly candidates: readonly Candidate[];
  /** As it would be for a new object. Absent while it waits for a value, once it is made, or if it is skipped. */
  readonly manifest?: KubeObject;
}

export function adoptedOf({ target: { live } }: Pick<Sibling, "target">): KubeObject | undefined {
  return live?.metadata.labels?.[ADOPTED_LABEL] ? live : undefined;
}

export function isShorthand({ candidates }: Sibling): boolean {
  return candidates.some(({ declaration }) => declaration.shorthand);
}

export function isWorkload({ candidates }: Sibling): boolean {
  return candidates.some(({ declaration }) => declaration.shorthand?.isWorkload);
}

export function podLabelsOf(object: KubeObject | undefined): JsonObject | undefined {
  const pod = object && podPathOf(object);
  return pod && asObject(getPath(object, [...pod, "metadata", "labels"]));
}

/** An adopted workload whose pods no shorthand has labelled. */
export function keepsItsPods(sibling: Sibling): boolean {
  const labels = podLabelsOf(adoptedOf(sibling));
  return !!labels && !labels[WORKLOAD_LABEL];
}

/**
 * The selector that an adopted Service, budget or policy came with, or null for none. Undefined if a shorthand made it.
 * It is read from the object only once, so that drift and a shorthand's own `selector` don't become a part of it.
 */
export function inheritedSelectorOf(sibling: Pick<Sibling, "target">): Json | undefined {
  const [live, path] = [adoptedOf(sibling), SELECTORS.get(sibling.target.groupKind)];
  if (!live || !path) return undefined;
  const recorded = jsonObjectIn(live.metadata.annotations?.[SELECTOR_ANNOTATION] ?? "");
  const selector = (recorded ? recorded.selector : getPath(live, path.slice(0, 2))) ?? null;
  return canonicalJson(selector).includes(INSTANCE_LABEL) ? undefined : selector;
}

export function keepsItsSelector(sibling: Pick<Sibling, "target">): boolean {
  return inheritedSelectorOf(sibling) !== undefined;
}

export function takesDefaultPods(policy: readonly Candidate[]): boolean {
  return policy.every(({ declaration }) => lacksPodSelector(declaration));
}

export function withoutOwnLabels(labels: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => key !== INSTANCE_LABEL && key !== WORKLOAD_LABEL));
}

/** The workloads that a shorthand's own selector would pick, were none of them adopted. */
export function defaultTargetsOf(sibling: Sibling, near: readonly Sibling[]): Sibling[] {
  const { target, manifest, candidates } = sibling;
  if (target.groupKind === NETWORK_POLICY) return takesDefaultPods(candidates) ? near.filter(isWorkload) : [];
  if (!manifest) {
    const workloads = isShorthand(sibling) ? near.filter(isWorkload) : [];
    const namesakes = workloads.filter((workload) => workload.target.name.name === target.name.name);
    return namesakes.length > 0 ? namesakes : workloads;
  }
  const selector = asObject(getPath(manifest, SELECTORS.get(target.groupKind)!));
  if (!getKey(selector, INSTANCE_LABEL)) return [];
  return near.filter(isWorkload).filter((workload) => {
    const own = { [WORKLOAD_LABEL]: fitLabel(workload.target.name.name), [INSTANCE_LABEL]: selector[INSTANCE_LABEL] };
    return contains({ ...podLabelsOf(adoptedOf(workload)), ...podLabelsOf(workload.manifest), ...own }, selector);
  });
}

/**
 * The adopted Services, budgets and policies that are meant for a workload which isn't adopted, as when it has been
 * made again. Their selectors stay, so its pods take the labels.
 */
export function lendersTo(workload: Sibling, near: readonly Sibling[]): Sibling[] {
  return near.filter((other) => {
    if (!keepsItsSelector(other) || !defaultTargetsOf(other, near).includes(workload)) return false;
    const selector = keptLabelsOf(other);
    return !near.some((third) => {
      const labels = podLabelsOf(adoptedOf(third) ?? third.manifest);
      return labels && (adoptedOf(third) || !isWorkload(third)) && contains(labels, selector);
    });
  });
}

export function keptLabelsOf(sibling: Sibling): JsonObject {
  return asObject(getPath(inheritedSelectorOf(sibling), SELECTORS.get(sibling.target.groupKind)!.slice(2)));
}

export function itemsAt(object: Json | undefined, path: Path): JsonObject[] {
  return asList(getPath(object, path)).filter(isObject);
}
