// Turns a rendered manifest into the object that is applied: marked, owned and hashed.
import { shortHash } from "../common/hash.ts";
import { asList, canonicalJson, getPath, withPath } from "../common/json.ts";
import type { ChildOptions } from "../compile/child-declaration.ts";
import type { Path } from "../expression/expression.ts";
import type { KubeObject, ObjectMeta, OwnerReference } from "../kube/objects.ts";
import {
  HASH_ANNOTATION,
  type Marks,
  type Owner,
  OWNER_KEY,
  RETAIN_ANNOTATION,
  RUNTIME_LABEL,
} from "../metadata/marks.ts";
import type { Target } from "./candidates.ts";

/** The metadata that marks a child as its CR's. It is maintained even on a child that is never updated. */
export interface Ownership {
  readonly labels: Record<string, string>;
  readonly annotations: Record<string, string>;
  readonly reference?: OwnerReference;
}

export interface Desired {
  /** What is sent to create the child. */
  readonly manifest: KubeObject;
  /** The part of it that is kept equal afterwards. */
  readonly managed: KubeObject;
  /** The paths that are left to others. */
  readonly ignored: readonly Path[];
  readonly hash: string;
}

export const CLAIM_TEMPLATES: Path = ["spec", "volumeClaimTemplates"];

/** The `retain` annotation of a namespace that stays because of what is in it. */
export const FOR_CONTENTS = "contents";

export function ownershipFor(
  target: Target,
  { retain, referenced }: { retain: boolean | typeof FOR_CONTENTS; referenced: boolean },
  { cr, owner, marks }: { cr: KubeObject; owner: Owner; marks: Marks },
): Ownership {
  const { name, namespace, uid } = cr.metadata;
  // Kubernetes collects a child whose owner is in another namespace, and never one at cluster scope.
  const canRefer = referenced && !retain && (!namespace || namespace === target.name.namespace);
  return {
    labels: { [OWNER_KEY]: owner.hash, [RUNTIME_LABEL]: marks.instance },
    annotations: { [OWNER_KEY]: owner.words, ...retain && { [RETAIN_ANNOTATION]: String(retain) } },
    reference: canRefer && uid
      ? { apiVersion: cr.apiVersion, kind: cr.kind, name, uid, controller: true, blockOwnerDeletion: true }
      : undefined,
  };
}

export function withOwnership(metadata: ObjectMeta, { labels, annotations, reference }: Ownership): ObjectMeta {
  return {
    ...metadata,
    labels: { ...metadata.labels, ...labels },
    annotations: { ...metadata.annotations, ...annotations },
    ...reference && { ownerReferences: [...metadata.ownerReferences ?? [], reference] },
  };
}

export function desiredOf(
  rendered: KubeObject,
  ownership: Ownership,
  options: ChildOptions,
  fixesClaims: boolean,
): Desired {
  const owned = { ...rendered, metadata: withOwnership(rendered.metadata, ownership) };
  const unmanaged = fixesClaims ? [...options.ignore, CLAIM_TEMPLATES] : options.ignore;
  const rest = unmanaged.reduce((object, path) => withPath(object, path, undefined), rendered);
  // Ownership is added last, so that ignoring `metadata.labels` doesn't remove it.
  const managed = { ...rest, metadata: withOwnership(rest.metadata, ownership) };
  const claimNames = fixesClaims ? claimTemplateNames(owned) : [];
  const hashed = claimNames.length > 0 ? withPath(managed, CLAIM_TEMPLATES, claimNames) : managed;
  const hash = shortHash(canonicalJson(hashed));
  const hashPath = ["metadata", "annotations", HASH_ANNOTATION];
  return {
    manifest: withPath(owned, hashPath, hash),
    managed: withPath(managed, hashPath, hash),
    ignored: options.ignore,
    hash,
  };
}

export function claimTemplateNames(statefulSet: KubeObject): string[] {
  return asList(getPath(statefulSet, CLAIM_TEMPLATES)).map((claim) => String(getPath(claim, ["metadata", "name"])));
}
