import { keyOf } from "../../kube/objects.ts";
import { KEY_PREFIX } from "../../metadata/marks.ts";
import type { Mask } from "../../metadata/mask.ts";
import type { PatchResult } from "../../reconcile/patches/patches.ts";
import { changesBetween, contentOf, isPublicInSecret, maskedChange } from "./fields.ts";
import type { Finding } from "./findings.ts";

/** What a CR's patches would change on others' objects. */
export function findingsOfPatches(results: readonly PatchResult[], mask: Mask): Finding[] {
  return results.flatMap(({ rewritten }): Finding[] => {
    if (!rewritten) return [];
    const { before, after, before: { kind, metadata } } = rewritten;
    const mayShow = kind === "Secret" ? isPublicInSecret : () => true;
    const fields = changesBetween(contentOf(before), contentOf(after)).filter(({ path }) => !path.includes(KEY_PREFIX))
      .map((change) => maskedChange(change, mask, mayShow));
    const message = "It is no child, and only the fields of the patch change";
    return fields.length > 0 ? [{ action: "change", kind, name: keyOf(metadata), fields, message }] : [];
  });
}
