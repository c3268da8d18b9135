// Deletes what the runtime has labelled as left over, which it never does by itself.
import { UserError } from "../../common/errors.ts";
import type { Failure, InstanceEditOptions } from "../../kube/bulk-edit.ts";
import { listObjects } from "../../kube/client.ts";
import { ApiError } from "../../kube/errors.ts";
import { type ApiResource, keyOf, resourceName } from "../../kube/objects.ts";
import { findChildren, type FoundChild } from "../../metadata/find-children.ts";
import {
  CLAIM,
  CONFIG_MAP,
  LEFT_OVER_LABEL,
  marksOf,
  NAMESPACE,
  PLACE_LABEL,
  placeOf,
  SECRET,
} from "../../metadata/marks.ts";
import { readState } from "../../metadata/state.ts";

/** Always searched, because a deleted CR no longer records which kinds of children it had. */
const USUAL_KINDS = [SECRET, CONFIG_MAP, CLAIM, NAMESPACE];

export interface PruneOptions extends InstanceEditOptions {
  /** The CRs. Every one, if empty. */
  names: readonly string[];
}

export type Pruning = {
  crd: string;
  dryRun: boolean;
  interrupted: boolean;
  /** Those that were deleted, or would be. */
  leftOver: { kind: string; name: string; owner: string }[];
  failures: Failure[];
  /** The kinds that may not be listed. */
  unchecked: Failure[];
};

export async function pruneLeftOver(owners: ApiResource, options: PruneOptions): Promise<Pruning> {
  const { client, instance, names, dryRun, signal } = options;
  const marks = marksOf(instance);
  const namespaces = owners.namespaced ? options.namespaces : undefined;
  const kinds = new Set(USUAL_KINDS);
  const known = new Set<string>();
  for await (const cr of listObjects(client, owners, { namespaces })) {
    known.add(cr.metadata.name);
    for (const kind of readState(cr, marks).kinds) kinds.add(kind);
  }
  const search = { owners, namespaces, kinds, marks, label: LEFT_OVER_LABEL };
  const { children, refused } = await findChildren(client, search);
  const chosen = children.filter((child) => !isCopy(child) && (names.length === 0 || names.includes(child.owner.name)));
  for (const name of names) {
    const places = [...new Set(chosen.filter(({ owner }) => owner.name === name).map(({ owner }) => owner.namespace))];
    const cr = `${owners.kind} "${name}"`;
    if (places.length === 0 && !known.has(name)) throw new UserError(`There is no ${cr}`);
    if (places.length > 1 && !namespaces) {
      throw new UserError(`There is a ${cr} in each of ${places.join(", ")}. Choose with --namespace`);
    }
  }

  const leftOver: Pruning["leftOver"] = [];
  const failures: Failure[] = [];
  for (const [index, { resource, object: { metadata }, owner }] of chosen.entries()) {
    if (signal.aborted) break;
    try {
      // The resourceVersion protects a child that the Katalog has just declared again.
      if (!dryRun) {
        await client.delete(resource, metadata, { uid: metadata.uid, resourceVersion: metadata.resourceVersion });
      }
      leftOver.push({ kind: resource.kind, name: keyOf(metadata), owner: keyOf(owner) });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      failures.push({ object: `${resource.kind} ${keyOf(metadata)}`, reason: error.message });
    }
    options.onProgress(index + 1, chosen.length);
  }
  return { crd: resourceName(owners), dryRun, interrupted: signal.aborted, leftOver, failures, unchecked: refused };
}

/** Whether the child is a copy. A backup tool copies the left-over label along with the name of the original's CR. */
function isCopy({ object: { metadata }, owner }: FoundChild): boolean {
  const place = metadata.labels?.[PLACE_LABEL];
  if (place) return place !== placeOf(metadata);
  return !!metadata.namespace && metadata.namespace !== owner.namespace && !metadata.ownerReferences?.length;
}
