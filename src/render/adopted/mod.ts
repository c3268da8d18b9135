// A shorthand makes up selectors and names. An adopted object has its own, and changing those would restart its pods or
// cut off its traffic. So they take the place of the shorthand's, in the object and in the siblings that point at it.
import type { KubeObject } from "../../kube/objects.ts";
import { withInheritedNames } from "./names.ts";
import { withInheritedSelectors } from "./selectors.ts";
import { adoptedOf, type Sibling } from "./siblings.ts";

/** The manifests of `siblings`, in order. With `needsInstanceLabel`, a network policy selects all pods by that label. */
export function inheriting(
  siblings: readonly Sibling[],
  needsInstanceLabel: boolean,
  manager: string,
): (KubeObject | undefined)[] {
  if (!siblings.some(adoptedOf)) return siblings.map(({ manifest }) => manifest);
  return siblings.map((sibling) => {
    const near = siblings.filter(({ target }) => target.name.namespace === sibling.target.name.namespace);
    const manifest = sibling.manifest && withInheritedSelectors(sibling.manifest, sibling, near, needsInstanceLabel);
    return manifest && withInheritedNames(manifest, sibling, near, manager);
  });
}
