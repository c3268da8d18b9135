// Finds the children that are to outlive their CR.
import { withPath } from "../common/json.ts";
import { declaredKind } from "../compile/child-declaration.ts";
import { Stall } from "../expression/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { groupKindOf, HASH_ANNOTATION, NAMESPACE, RETAIN_ANNOTATION } from "../metadata/marks.ts";
import type { Candidate } from "../render/candidates.ts";
import { desiredOf } from "../render/desired.ts";
import { type Child, isRetained, type Rendering } from "../render/render.ts";
import { type Resolution, resolveChildren } from "../render/resolve.ts";
import { Budget } from "../template/mod.ts";
import type { Owned } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { isAdopted } from "./stamps.ts";

/** The `retain` annotation of a namespace that stays because of what is in it. */
const FOR_CONTENTS = "contents";

/** What the Katalog says about a CR's children, skipped ones included. */
export interface Declarations {
  /** By child key. */
  readonly candidates: ReadonlyMap<string, readonly Candidate[]>;
  /** The kinds of the `retain` declarations that couldn't be named. */
  readonly unnamedRetained: ReadonlySet<string>;
}

export function unlessStalled<T>(compute: () => T): T | undefined {
  try {
    return compute();
  } catch (error) {
    if (error instanceof Stall) return undefined;
    throw error;
  }
}

/** Works on a CR that can't be rendered too, and then knows less. */
export async function declarationsOf(pass: Pass, cr: KubeObject): Promise<Declarations> {
  const { revision } = pass.context;
  const subject = { entry: revision.entry, cr, world: pass };
  const resolved = await pass.withCaches(() =>
    unlessStalled(() => resolveChildren(revision, subject, new Budget(pass.meter)))
  );
  return declarationsIn(
    resolved?.candidates ?? new Map(revision.children.map((child) => [child, [{ declaration: child }]])),
  );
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

/** The Katalog counts as well as the annotation, because `retain` may be newer than the CR's last good pass. */
export function retainedAmong(
  pass: Pass,
  owned: readonly Owned[],
  { candidates, unnamedRetained }: Declarations,
): Set<Owned> {
  const marked = new Set(owned.filter(({ live }) => live.metadata.annotations?.[RETAIN_ANNOTATION]));
  const markedKinds = new Set([...marked].map(({ groupKind }) => groupKind));
  return new Set(owned.filter((child) => {
    const declared = candidates.get(child.key);
    if (marked.has(child)) return true;
    if (declared) return isRetained(declared, isAdopted(pass, child.live, declared));
    return unnamedRetained.has(child.groupKind) && !markedKinds.has(child.groupKind);
  }));
}

/**
 * Deleting a namespace deletes what is in it, so one that has held a retained child is retained too. That lasts, since
 * a child that has been let go can no longer be seen.
 */
export function withHomesRetained(rendering: Rendering): Rendering {
  if (!rendering.children.some(({ groupKind }) => groupKind === NAMESPACE)) return rendering;
  const homes = new Set(rendering.children.filter(({ options }) => options.retain).map(({ name }) => name.namespace));
  const children = rendering.children.map((child) => {
    const wasHome = child.live?.metadata.annotations?.[RETAIN_ANNOTATION] === FOR_CONTENTS;
    return child.groupKind === NAMESPACE && (wasHome || homes.has(child.name.name)) ? asHome(child) : child;
  });
  return { ...rendering, children };
}

function asHome(child: Child): Child {
  const { labels, annotations, reference } = child.ownership;
  const ownership = { labels, annotations: { ...annotations, [RETAIN_ANNOTATION]: FOR_CONTENTS } };
  if (!child.desired) return { ...child, ownership };
  const { manifest } = child.desired;
  const others = manifest.metadata.ownerReferences?.filter(({ uid }) => uid !== reference?.uid);
  const unowned = withPath(manifest, ["metadata", "ownerReferences"], others?.length ? others : undefined);
  const unhashed = withPath(unowned, ["metadata", "annotations", HASH_ANNOTATION], undefined);
  return { ...child, ownership, desired: desiredOf(unhashed, ownership, child.options, false) };
}
