// A cache may be behind, cut off or forbidden. So the server is asked before a child goes for what `cross` or a hook read.
import { flatMapLoaded } from "../../cache/not-loaded.ts";
import { UserError } from "../../common/errors.ts";
import { literalGroupKind } from "../../compile/child-declaration.ts";
import { identityReads } from "../../compile/child-graph.ts";
import { guardReads } from "../../expression/expression.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { OWNER_KEY } from "../../metadata/marks.ts";
import type { Rendering } from "../../render/render.ts";
import type { Removal } from "../change.ts";
import type { Facts } from "./facts.ts";
import { isLeftOver } from "./safety.ts";

/** Throws if any of the removals may rest on an object that has changed, or that can't be read. */
export function confirmReads(
  { revision, lookups, hook, owner }: Facts,
  { crossReads }: Rendering,
  removals: readonly Removal[],
): void {
  const kinds = revision.children
    .filter((child) =>
      [...identityReads(child), ...guardReads(child.guard)].some(([root = "cross"]) => root === "cross")
    )
    .map(literalGroupKind);
  const going = removals.filter(({ is, object: { live } }) =>
    is !== "keep" && !isLeftOver(live) && !live.metadata.deletionTimestamp
  );
  const isAtStake = going.some(({ object: { groupKind } }) => kinds.some((kind = groupKind) => kind === groupKind));
  // Any child may rest on what a hook read.
  const ofHook = going.length > 0 && hook.is === "ran" && hook.output.reads || [];
  const [stale] = flatMapLoaded([...isAtStake ? crossReads : [], ...ofHook], (read) => {
    if (read.is !== "objects") return [];
    // The hook read before this reconcile wrote its children.
    const counts = ({ metadata }: KubeObject) => !ofHook.includes(read) || metadata.labels?.[OWNER_KEY] !== owner.hash;
    const { resource } = read.kind;
    const current = lookups.current(resource, read.query);
    return versionsOf(current.filter(counts)) === versionsOf(read.found.filter(counts)) ? [] : [resource];
  });
  if (stale) throw new UserError(`The watch on ${stale.plural} is behind the API server`);
}

/** A busy status mustn't hold up pruning for ever. */
function versionsOf(objects: readonly KubeObject[]): string {
  return objects.map(({ metadata }) => `${metadata.uid} ${metadata.generation ?? metadata.resourceVersion}`).sort()
    .join();
}
