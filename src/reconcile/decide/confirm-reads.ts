// A cache may be behind, cut off or forbidden. So before a child goes because of what `cross` read, the server is asked.
import { flatMapLoaded } from "../../cache/not-loaded.ts";
import { UserError } from "../../common/errors.ts";
import { literalGroupKind } from "../../compile/child-declaration.ts";
import { identityReads } from "../../compile/child-graph.ts";
import { guardReads } from "../../expression/expression.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Rendering } from "../../render/render.ts";
import type { Removal } from "../change.ts";
import type { Facts } from "./facts.ts";
import { isLeftOver } from "./safety.ts";

/** Throws if any of the removals may rest on an object that has changed, or that can't be read. */
export function confirmReads(
  { revision, lookups }: Facts,
  { crossReads }: Rendering,
  removals: readonly Removal[],
): void {
  const kinds = revision.children
    .filter((child) =>
      [...identityReads(child), ...guardReads(child.guard)].some(([root = "cross"]) => root === "cross")
    )
    .map(literalGroupKind);
  const isAtStake = ({ is, object: { groupKind, live } }: Removal) =>
    is !== "keep" && !isLeftOver(live) && !live.metadata.deletionTimestamp &&
    kinds.some((kind = groupKind) => kind === groupKind);
  if (!removals.some(isAtStake)) return;
  const [stale] = flatMapLoaded(crossReads, (read) => {
    if (read.is !== "objects") return [];
    const { resource } = read.kind;
    return versionsOf(lookups.current(resource, read.query)) === versionsOf(read.found) ? [] : [resource];
  });
  if (stale) throw new UserError(`The watch on ${stale.plural} is behind the API server`);
}

/** A busy status mustn't hold up pruning for ever. */
function versionsOf(objects: readonly KubeObject[]): string {
  return objects.map(({ metadata }) => `${metadata.uid} ${metadata.generation ?? metadata.resourceVersion}`).sort()
    .join();
}
