import { CLAIM, groupKindOf, NAMESPACE, RETAIN_ANNOTATION } from "../plan/marks.ts";
import type { Applied } from "./apply-children.ts";
import { allSettled, deleteOwned, findOwned, letGo, type Owned } from "./owned.ts";
import type { Pass } from "./pass.ts";

/** Removes the children that the CR no longer declares, and forgets kinds that have none left. */
export async function prune(pass: Pass, applied: Applied): Promise<void> {
  const { owned, unknown } = await findOwned(pass);
  const declared = new Set(applied.rendering.children.map(({ key }) => key));
  const undeclared = owned.filter(({ key }) => !declared.has(key));
  const gone = await allSettled(
    undeclared.filter((child) => mayPrune(child, applied)).map(async (child) => {
      if (child.live.metadata.annotations?.[RETAIN_ANNOTATION]) return letGo(pass, child).then(() => child);
      const holdsData = child.groupKind === CLAIM || child.groupKind === NAMESPACE;
      return !holdsData && await deleteOwned(pass, child, "Pruned") ? child : undefined;
    }),
  );
  const wanted = new Set([
    ...unknown,
    ...pass.context.observer.declaredKinds.map(groupKindOf),
    ...[...applied.rendering.children, ...owned.filter((child) => !gone.includes(child))].map(({ groupKind }) =>
      groupKind
    ),
  ]);
  await pass.save({ kinds: pass.state.kinds.filter((kind) => wanted.has(kind)) });
}

function mayPrune({ key, groupKind }: Owned, { rendering, failures }: Applied): boolean {
  const { spared, sparedKinds, children } = rendering;
  if (spared.has(key) || sparedKinds.has(groupKind) || sparedKinds.has("*")) return false;
  // The old child may be what still serves, or what a child that couldn't be updated still uses.
  if ([...failures.values()].some(({ reason }) => ["Refused", "ImmutableField", "WriteFailed"].includes(reason))) {
    return false;
  }
  return !children.some((child) => child.groupKind === groupKind && !child.live && failures.has(child.key));
}
