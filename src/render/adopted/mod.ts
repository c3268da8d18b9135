// A shorthand makes up selectors and names. An adopted object has its own, and changing those would restart its pods or
// cut off its traffic. So they take the place of the shorthand's, in the object and in the siblings that point at it.
import type { KubeObject } from "../../kube/objects.ts";
import { POD_OF_KIND } from "../../metadata/pods.ts";
import { withInheritedPod } from "./pods.ts";
import { withInheritedBackend, withInheritedPorts } from "./routes.ts";
import { withInheritedSelectors } from "./selectors.ts";
import { adoptedOf, isShorthand, SERVICE, type Sibling } from "./siblings.ts";

/** The manifests of `siblings`, in order. With `needsInstanceLabel`, a network policy selects all pods by that label. */
export function inheriting(
  siblings: readonly Sibling[],
  needsInstanceLabel: boolean,
  manager: string,
): (KubeObject | undefined)[] {
  if (!siblings.some(adoptedOf)) return siblings.map(({ manifest }) => manifest);
  return siblings.map((sibling) => {
    if (!sibling.manifest) return undefined;
    const near = siblings.filter(({ target }) => target.name.namespace === sibling.target.name.namespace);
    const manifest = withInheritedSelectors(sibling.manifest, sibling, near, needsInstanceLabel);
    if (!isShorthand(sibling)) return manifest;
    const { groupKind } = sibling.target;
    if (groupKind === SERVICE) return withInheritedPorts(manifest, sibling, near, manager);
    if (groupKind === "networking.k8s.io/Ingress") return withInheritedBackend(manifest, sibling, near, manager);
    return POD_OF_KIND.has(groupKind) ? withInheritedPod(manifest, sibling, near, manager) : manifest;
  });
}
