// Takes away the access that a CR is no longer given, however the rest of its pass has gone.
import type { KubeObject } from "../kube/objects.ts";
import { grantsAccess } from "../metadata/marks.ts";
import { idOf } from "../metadata/state.ts";
import { grantsApart, grantsIn } from "../render/grants.ts";
import type { Rendering } from "../render/render.ts";
import { confirmUnchanged } from "./freshness.ts";
import { narrow } from "./narrow.ts";
import { cachedOwned, deleteOwned, findOwned, type Owned, selectBy } from "./owned.ts";
import { isOrphan } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { declarationsIn, retainedAmong } from "./retention.ts";

/** `cr` is the copy that is rendered. There is no `rendering` where the pass failed before it had one. */
export async function revokeWithdrawn(pass: Pass, cr: KubeObject, rendering?: Rendering): Promise<void> {
  const { context: { revision, hooks }, state: { kinds, hookChildren }, memory } = pass;
  if (!kinds.some(grantsAccess)) return;
  const values = hooks && (memory.hookOutput?.values ?? null);
  const { children, unnamedKinds } = rendering
    ? grantsIn(rendering)
    : await pass.withCaches(() => grantsApart(revision, cr, pass, values));
  const given = new Set(children.map(({ key }) => key));
  const mayBeGiven = ({ key, groupKind, live }: Owned) =>
    given.has(key) || unnamedKinds.has(groupKind) || unnamedKinds.has(undefined) ||
    ((hooks || revision.entry.hooks) && (hookChildren?.includes(idOf(cr, groupKind, live.metadata)) ?? true));
  const withdrawn = revocable(pass, cachedOwned(pass).filter((child) => !mayBeGiven(child)));
  if (withdrawn.length > 0) await confirmUnchanged(pass);
  await revoke(pass, withdrawn);
  for (const child of children) if (!await narrow(pass, child)) await revokeOne(pass, child.key);
}

/** For a CR that is no longer looked after, so that nothing would ever take its access away. */
export async function revokeAll(pass: Pass): Promise<void> {
  if (pass.state.kinds.some(grantsAccess)) await revoke(pass, revocable(pass, (await findOwned(pass)).owned));
}

/** For a role or a binding that points at someone else's object, or at a role that is no longer declared for it. */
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
