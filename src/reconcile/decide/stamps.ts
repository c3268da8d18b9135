// Marks that go on a child as it is written. They are outside its hash, so adding one never changes a workload.
import { shortHash } from "../../common/hash.ts";
import { getPath } from "../../common/json.ts";
import { leavesOf } from "../../common/leaves.ts";
import { hasCleanup } from "../../compile/needs.ts";
import { Sensitivity } from "../../compile/sensitivity.ts";
import type { KubeObject } from "../../kube/objects.ts";
import {
  ADOPTED_LABEL,
  HASH_ANNOTATION,
  INPUTS_LABEL,
  JOB,
  LEFT_OVER_LABEL,
  ONCE_LABEL,
  OWNER_KEY,
  PLACE_LABEL,
  placeOf,
  SECRET,
  SECRET_FIELDS_LABEL,
} from "../../metadata/marks.ts";
import { DEFAULT_HOME } from "../../metadata/record.ts";
import { anchorOf } from "../../metadata/references.ts";
import type { Candidate } from "../../render/candidates.ts";
import type { Child } from "../../render/child.ts";
import { inputsLabel } from "../../render/spec-inputs.ts";
import type { Facts, Parent } from "./facts.ts";

/** The value of the secret-fields label where more fields are secret than it has room for. */
const ALL = "all";
const MOST_FIELDS = 12;

/** The labels that a child is to have. Undefined stands for one that it is not to have. */
export function stampsOf(
  parent: Parent,
  child: Child,
  live: KubeObject | undefined,
  hash = live?.metadata.annotations?.[HASH_ANNOTATION],
): Record<string, string | undefined> {
  const { ownership, options, groupKind, name, candidates, specInputs, desired } = child;
  return {
    // It describes the contents, which may still be an earlier render's.
    [SECRET_FIELDS_LABEL]: desired && desired.hash === hash
      ? secretFieldsLabel(parent, child)
      : live?.metadata.labels?.[SECRET_FIELDS_LABEL],
    [PLACE_LABEL]: ownership.reference ? undefined : placeOf(name),
    [ONCE_LABEL]: options.once && groupKind !== JOB ? "true" : undefined,
    [INPUTS_LABEL]: specInputs && inputsLabel(specInputs, live?.metadata.labels?.[INPUTS_LABEL]),
    [ADOPTED_LABEL]: live && isAdopted(parent, live, candidates) ? "true" : undefined,
    [LEFT_OVER_LABEL]: undefined,
  };
}

/** Without the label, it shows in an object that is older than its CR and got its owner by a patch, not at creation. */
export function isAdopted({ cr, marks }: Parent, { metadata }: KubeObject, candidates: readonly Candidate[]): boolean {
  if (metadata.labels?.[ADOPTED_LABEL]) return true;
  return candidates.some(({ declaration }) => declaration.options.adopt) &&
    (metadata.creationTimestamp ?? "") <= (cr.metadata.creationTimestamp ?? "") &&
    !!metadata.managedFields?.some(({ manager, operation, fieldsV1 }) =>
      manager === marks.manager && operation === "Update" &&
      getPath(fieldsV1, ["f:metadata", "f:annotations", `f:${OWNER_KEY}`])
    );
}

export function isStamped(facts: Facts, child: Child, live: KubeObject): boolean {
  return Object.entries(stampsOf(facts, child, live)).every(([key, value]) => live.metadata.labels?.[key] === value) &&
    (!facts.mayAnchor || !!anchorOf(facts.cr.metadata.namespace, live) === needsAnchor(facts, child));
}

export function needsAnchor({ cr, revision, hasHooks }: Parent, { ownership }: Child): boolean {
  const isItsOwnAnchor = cr.kind === "Namespace" && cr.metadata.name === DEFAULT_HOME;
  return !!ownership.reference && !isItsOwnAnchor && hasCleanup(revision, hasHooks);
}

function digestOf(path: string): string {
  return shortHash(path).slice(0, 4);
}

/** Says which fields were filled from a Secret. A later Katalog may not know, and its plan would print the old values. */
function secretFieldsLabel({ mask, revision, hasHooks }: Parent, child: Child): string | undefined {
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
