// Reads the owner references of a child.
import { type KubeObject, type OwnerReference, splitApiVersion } from "../kube/objects.ts";
import { DEFAULT_HOME } from "./record.ts";

/** By name and not by uid, so that a reference from before a restore counts. */
export function refersTo(cr: KubeObject, reference: OwnerReference): boolean {
  return reference.kind === cr.kind && reference.name === cr.metadata.name && reference.controller === true &&
    splitApiVersion(reference.apiVersion).group === splitApiVersion(cr.apiVersion).group;
}

export function hasReference(cr: KubeObject, child: KubeObject): boolean {
  return !!child.metadata.ownerReferences?.some((reference) => refersTo(cr, reference));
}

export function refersToNamesake(cr: KubeObject, { metadata }: KubeObject): boolean {
  return !!metadata.ownerReferences?.some((reference) => refersTo(cr, reference) && reference.uid !== cr.metadata.uid);
}

/**
 * A foreground deletion takes the children at once, unless they have another owner that stays. So where the CR has
 * cleanup to run first, they also refer to its namespace. That reference is the anchor.
 */
export function anchorOf(crNamespace: string | undefined, child: KubeObject): OwnerReference | undefined {
  return child.metadata.ownerReferences?.find(({ apiVersion, kind, name, controller }) =>
    apiVersion === "v1" && kind === "Namespace" && name === (crNamespace ?? DEFAULT_HOME) && !controller
  );
}
