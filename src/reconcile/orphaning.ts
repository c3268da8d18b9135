import type { Owned } from "./owned.ts";
import { couldRefer } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { anchorOf } from "./stamps.ts";
import { hasReference } from "./ties.ts";

/**
 * Kubernetes may have finished an orphaning before we looked, and then only the missing references tell of it. The
 * cache may not show that yet, so the server is asked about one child that still seems to have its reference.
 * `children` has none that is retained.
 */
export async function areOrphans(pass: Pass, children: readonly Owned[]): Promise<boolean> {
  const { cr, context: { client }, signal } = pass;
  // An anchored child loses its reference in a foreground deletion too.
  const referable = children.filter(({ live }) => couldRefer(pass, live) && !anchorOf(cr.metadata.namespace, live));
  const witness = referable.find(({ live }) => hasReference(cr, live));
  if (!witness) return referable.length > 0;
  if (witness.live.metadata.deletionTimestamp) return false;
  const fresh = await client.get(witness.resource, witness.live.metadata, { signal });
  return !!fresh && fresh.metadata.uid === witness.live.metadata.uid && !hasReference(cr, fresh);
}
