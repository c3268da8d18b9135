// Takes away the access that a CR is no longer given, however the rest of its pass has gone.
import type { KubeObject } from "../kube/objects.ts";
import { grantsAccess, withdrawnAccess } from "../plan/access.ts";
import type { Extras } from "../plan/survey.ts";
import { confirmUnchanged } from "./freshness.ts";
import { cachedOwned, deleteOwned, findOwned, type Owned, selectBy } from "./owned.ts";
import { isOrphan } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { declarationsIn, retainedAmong, unlessStalled } from "./retention.ts";
import { idOf } from "./state.ts";

/** `cr` is the copy that is rendered. */
export async function revokeWithdrawn(pass: Pass, cr: KubeObject): Promise<void> {
  const { context: { plan, hooks }, state: { kinds, hookChildren } } = pass;
  if (!kinds.some(grantsAccess) || (hooks && !hookChildren)) return;
  const values = hookValuesOf(pass);
  const isWithdrawn = await pass.withCaches(() => unlessStalled(() => withdrawnAccess(plan, cr, pass, values)));
  const withdrawn = cachedOwned(pass).filter(({ key, groupKind, live }) =>
    isWithdrawn?.(key) && !(hooks && hookChildren!.includes(idOf(cr, groupKind, live.metadata)))
  );
  const doomed = revocable(pass, withdrawn);
  if (doomed.length > 0) await confirmUnchanged(pass);
  await revoke(pass, doomed);
}

/** What the hook last returned, since this pass may not have got as far. */
export function hookValuesOf({ context, memory }: Pass): Extras["values"] {
  return context.hooks && (memory.hookOutput?.values ?? null);
}

/** For a CR that is no longer looked after, so that nothing would ever take its access away. */
export async function revokeAll(pass: Pass): Promise<void> {
  if (pass.state.kinds.some(grantsAccess)) await revoke(pass, revocable(pass, (await findOwned(pass)).owned));
}

/** For a role or a binding that points at someone else's object. */
export async function revokeOne(pass: Pass, key: string): Promise<void> {
  await revoke(pass, revocable(pass, cachedOwned(pass).filter((child) => child.key === key)));
}

/** What is retained or adopted outlives the CR's say. */
function revocable(pass: Pass, owned: readonly Owned[]): Owned[] {
  const grants = owned.filter(({ groupKind, live }) =>
    grantsAccess(groupKind) && !live.metadata.deletionTimestamp && !isOrphan(pass, live)
  );
  const retained = retainedAmong(pass, grants, declarationsIn(new Map()));
  return grants.filter((child) => !retained.has(child));
}

async function revoke(pass: Pass, children: readonly Owned[]): Promise<void> {
  await selectBy(children, (child) => deleteOwned(pass, child, "Revoked"));
}
