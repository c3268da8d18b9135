// Finds the children that are to outlive their CR.
import { UserError } from "../../common/errors.ts";
import { declaredKind } from "../../compile/child-declaration.ts";
import type { Revision } from "../../compile/revision.ts";
import { catchStall, recover, Stall } from "../../expression/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { groupKindOf, RETAIN_ANNOTATION } from "../../metadata/marks.ts";
import type { Candidate } from "../../render/candidates.ts";
import { isRetained } from "../../render/child.ts";
import { runPipeline } from "../../render/pipeline.ts";
import { type Resolution, resolveChildren } from "../../render/resolve.ts";
import type { Owned } from "../change.ts";
import type { Facts, Parent } from "./facts.ts";
import { isAdopted } from "./stamps.ts";

/** What the Katalog says about a CR's children, skipped ones included. */
export interface Declarations {
  /** By child key. */
  readonly candidates: ReadonlyMap<string, readonly Candidate[]>;
  /** The kinds of the `retain` declarations that couldn't be named. */
  readonly unnamedRetained: ReadonlySet<string>;
}

/** Works on a CR that can't be rendered too, and then knows less. `cr` is the copy that was admitted. */
export function declarationsOf({ revision, world }: Facts, cr: KubeObject): Declarations {
  const subject = { entry: revision.entry, cr, world };
  const resolved = catchStall(() => resolveChildren(revision, subject, { isLook: true }));
  return resolved instanceof Stall ? unnamedIn(revision) : declarationsIn(resolved.candidates);
}

function unnamedIn({ children }: Revision): Declarations {
  return declarationsIn(new Map(children.map((declaration) => [declaration, [{ declaration }]])));
}

export function declarationsIn(candidates: Resolution["candidates"]): Declarations {
  const all = [...candidates.values()].flat();
  const kinds = all.filter(({ target, declaration }) => !target && declaration.options.retain).flatMap((
    { declaration },
  ) => declaredKind(declaration) ?? []);
  return {
    candidates: Map.groupBy(all.filter(({ target }) => target), ({ target }) => target!.key),
    unnamedRetained: new Set(kinds.map(groupKindOf)),
  };
}

/** The Katalog counts as well as the annotation, because `retain` may be newer than the CR's last good reconcile. */
export function retainedAmong(
  parent: Parent,
  owned: readonly Owned[],
  { candidates, unnamedRetained }: Declarations,
): Set<Owned> {
  const marked = new Set(owned.filter(({ live }) => live.metadata.annotations?.[RETAIN_ANNOTATION]));
  const markedKinds = new Set([...marked].map(({ groupKind }) => groupKind));
  return new Set(owned.filter((child) => {
    const declared = candidates.get(child.key);
    if (marked.has(child)) return true;
    if (declared) return isRetained(declared, isAdopted(parent, child.live, declared));
    return unnamedRetained.has(child.groupKind) && !markedKinds.has(child.groupKind);
  }));
}

/** The same, and also what the newest revision retains: a deletion can't be undone once the rollout has arrived. */
export function retainedByEither(facts: Facts, owned: readonly Owned[], declarations: Declarations): Set<Owned> {
  const { newest, revision, cr, world } = facts;
  const retained = retainedAmong(facts, owned, declarations);
  if (!newest || newest === revision || !newest.children.some(({ options }) => options.retain)) return retained;
  // It may name a kind that can't be watched.
  const coming = recover(
    () => declarationsOf({ ...facts, revision: newest }, runPipeline(newest, cr, world).cr),
    UserError,
    () => unnamedIn(newest),
  );
  return retained.union(retainedAmong(facts, owned, coming));
}
