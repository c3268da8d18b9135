// A label that says which of a child's fields were filled from a Secret. A later Katalog may know nothing of that, and
// its plan would print the old values.
import { shortHash } from "../../common/hash.ts";
import { leavesOf } from "../../common/leaves.ts";
import { Sensitivity } from "../../compile/sensitivity.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { SECRET, SECRET_FIELDS_LABEL } from "../../metadata/marks.ts";
import type { Child } from "../../render/render.ts";
import type { Parent } from "./facts.ts";

/** The label's value where more fields are secret than it has room for. */
const ALL = "all";
const MOST_FIELDS = 12;

function digestOf(path: string): string {
  return shortHash(path).slice(0, 4);
}

export function secretFieldsLabel({ mask, revision, hasHooks }: Parent, child: Child): string | undefined {
  const { desired, groupKind, candidates } = child;
  if (!desired || groupKind === SECRET || mask.isEmpty) return undefined;
  // What a hook did with a Secret shows only in the values.
  const isSecret = hasHooks ? mask.covers : mask.isComputed;
  if (!hasHooks && !candidates.some(({ declaration }) => Sensitivity.of(revision).isTainted(declaration))) {
    return undefined;
  }
  const paths = [...leavesOf(desired.manifest)].filter(([, value]) => isSecret.call(mask, value));
  const digests = [...new Set(paths.map(([path]) => digestOf(path)))].sort();
  return digests.length > MOST_FIELDS ? ALL : digests.join(".") || undefined;
}

export function isSecretField({ metadata }: KubeObject, path: string): boolean {
  const digests = metadata.labels?.[SECRET_FIELDS_LABEL]?.split(".") ?? [];
  return digests.includes(ALL) || digests.includes(digestOf(path));
}
