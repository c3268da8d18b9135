import {
  asObject,
  asText,
  canonicalJson,
  getKey,
  getPath,
  isObject,
  type JsonObject,
  withPath,
} from "../../common/json.ts";
import { NETWORK_POLICY } from "../../expression/access-limits.ts";
import { RenderError } from "../../expression/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { INSTANCE_LABEL, isReservedKey, SELECTOR_ANNOTATION } from "../../metadata/marks.ts";
import { podPathOf } from "../../metadata/pods.ts";
import {
  defaultTargetsOf,
  inheritedSelectorOf,
  isWorkload,
  itemsAt,
  keepsItsPods,
  keptLabelsOf,
  lendersTo,
  podLabelsOf,
  SELECTORS,
  type Sibling,
  takesDefaultPods,
  withoutOwnLabels,
} from "./siblings.ts";

const SELECTOR = ["spec", "selector"];

export function withInheritedSelectors(
  manifest: KubeObject,
  sibling: Sibling,
  near: readonly Sibling[],
  needsInstanceLabel: boolean,
): KubeObject {
  if (isWorkload(sibling)) return asWorkload(manifest, sibling, near, needsInstanceLabel);
  return SELECTORS.has(sibling.target.groupKind) ? asSelecting(manifest, sibling, near) : manifest;
}

function asWorkload(
  manifest: KubeObject,
  sibling: Sibling,
  near: readonly Sibling[],
  needsInstanceLabel: boolean,
): KubeObject {
  const own = podLabelsOf(manifest)!;
  const withLabels = (labels: JsonObject) =>
    withPath(manifest, [...podPathOf(manifest)!, "metadata", "labels"], labels);
  if (!keepsItsPods(sibling)) return withLabels(Object.assign({}, ...lendersTo(sibling, near).map(keptLabelsOf), own));

  const selector = getPath(sibling.target.live, SELECTOR);
  const instance = needsInstanceLabel && { [INSTANCE_LABEL]: own[INSTANCE_LABEL] };
  const labelled = withLabels({ ...withoutOwnLabels(own), ...asObject(getKey(selector, "matchLabels")), ...instance });
  // A selector that a patch has written is the author's.
  return getPath(manifest, [...SELECTOR, "matchLabels", INSTANCE_LABEL])
    ? withPath(labelled, SELECTOR, selector)
    : labelled;
}

function asSelecting(manifest: KubeObject, sibling: Sibling, near: readonly Sibling[]): KubeObject {
  const { target: { groupKind }, candidates } = sibling;
  const path = SELECTORS.get(groupKind)!;
  const own = asObject(getPath(manifest, path));
  const isPolicy = groupKind === NETWORK_POLICY;
  const isMadeUp = isPolicy ? takesDefaultPods(candidates) : !!own[INSTANCE_LABEL];
  if (!isMadeUp) return manifest;

  const written = withoutOwnLabels(own);
  const inherited = inheritedSelectorOf(sibling);
  if (inherited !== undefined) {
    const record = canonicalJson({ selector: inherited });
    const recorded = withPath(manifest, ["metadata", "annotations", SELECTOR_ANNOTATION], record);
    const kept = withPath(recorded, path.slice(0, 2), inherited ?? undefined);
    return Object.keys(written).length > 0 ? withPath(kept, path, { ...keptLabelsOf(sibling), ...written }) : kept;
  }
  const targets = isPolicy ? [] : defaultTargetsOf(sibling, near);
  if (!targets.some(keepsItsPods)) return manifest;
  if (targets.length > 1) {
    const names = targets.map(({ target }) => target.name.name).join(", ");
    throw new RenderError(
      candidates[0]!.declaration,
      `It would select the workloads ${names}, but an adopted one keeps its own labels. ` +
        'Give it the name of one workload, or a "selector" that fits only one',
    );
  }
  return withPath(manifest, path, { ...selectedLabelsOf(targets[0]!.target.live!), ...written });
}

/** A Service can't select by expressions, so it takes the pods' labels that those are about. A Pod has no selector. */
function selectedLabelsOf(workload: KubeObject): JsonObject {
  const [selector, labels] = [getPath(workload, SELECTOR), podLabelsOf(workload)!];
  if (!isObject(selector)) return withoutReserved(labels);
  const keys = itemsAt(selector, ["matchExpressions"]).map(({ key }) => asText(key));
  return { ...Object.fromEntries(keys.map((key) => [key, getKey(labels, key)])), ...asObject(selector.matchLabels) };
}

function withoutReserved(labels: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !isReservedKey(key)));
}
