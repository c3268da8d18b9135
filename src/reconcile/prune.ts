import type { KubeObject } from "../kube/objects.ts";
import { CLAIM, groupKindOf, NAMESPACE } from "../plan/marks.ts";
import type { Extras } from "../plan/survey.ts";
import type { Applied } from "./apply-children.ts";
import { deleteOwned, findOwned, letGo, type Owned, selectBy } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { declarationsOf, retainedAmong } from "./retention.ts";

const UNWRITTEN = ["Refused", "ImmutableField", "WriteFailed"];

/** Removes the children that the CR no longer declares, and forgets kinds that have none left. */
export async function prune(pass: Pass, cr: KubeObject, extras: Extras, applied: Applied): Promise<void> {
  const { children } = applied.rendering;
  const { owned, unknown } = await findOwned(pass);
  const candidates = unwantedAmong(owned, applied);
  let gone = new Set<Owned>();
  if (candidates.length > 0) {
    const declarations = await declarationsOf(pass, cr, extras);
    const retained = retainedAmong(owned, declarations);
    const unmadeKinds = new Set(children.filter(({ live }) => !live).map(({ groupKind }) => groupKind));
    gone = await selectBy(candidates, async (child) => {
      // It may have been renamed, and then it serves until its successor exists.
      if (!declarations.slots.has(child.key) && unmadeKinds.has(child.groupKind)) return false;
      if (retained.has(child)) return await letGo(pass, child);
      const holdsData = child.groupKind === CLAIM || child.groupKind === NAMESPACE;
      return !holdsData && await deleteOwned(pass, child, "Pruned");
    });
  }
  const wanted = new Set([
    ...unknown,
    ...pass.context.observer.declaredKinds.map(groupKindOf),
    ...[...children, ...owned.filter((child) => !gone.has(child))].map(({ groupKind }) => groupKind),
  ]);
  await pass.save({ kinds: pass.state.kinds.filter((kind) => wanted.has(kind)) });
}

function unwantedAmong(owned: readonly Owned[], { rendering, failures }: Applied): Owned[] {
  const { spared, sparedKinds, children } = rendering;
  // A child that couldn't be updated may still use an old one.
  if (sparedKinds.has("*") || [...failures.values()].some(({ reason }) => UNWRITTEN.includes(reason))) return [];
  const declared = new Set(children.map(({ key }) => key));
  return owned.filter(({ key, groupKind }) => !declared.has(key) && !spared.has(key) && !sparedKinds.has(groupKind));
}
