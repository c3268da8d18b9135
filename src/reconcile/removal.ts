// Carries out what the safety rules say of children that are no longer wanted.
import { hasCode } from "../kube/errors.ts";
import { CRON_JOB, LEFT_OVER_LABEL } from "../metadata/marks.ts";
import { MOUNTABLE, mountsOf } from "./mounts.ts";
import { deleteOwned, letGo, type Owned, selectBy, UNWATCHED_RECHECK_MS } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { type Fate, isLeftOver, keepsItsMounts } from "./safety.ts";

export type Fates = Map<Owned, Fate>;

/** Changes the fate of whatever a running Job, or a workload that is being kept, still mounts. */
export async function spareMounts(pass: Pass, fates: Fates, owned: readonly Owned[]): Promise<void> {
  const doomed = [...fates].filter(([child, { is }]) => is === "delete" && MOUNTABLE.includes(child.groupKind));
  const users = doomed.length > 0 ? owned.filter((child) => keepsItsMounts(child, fates.get(child))) : [];
  const known = pass.memory.mounts;
  pass.memory.mounts = users.length > 0 ? new Map() : undefined;
  for (const user of users) {
    const { uid, generation, namespace } = user.live.metadata;
    const version = `${uid} ${generation}`;
    // A CronJob's template may have changed since its Job started, so that Job may mount anything.
    const mounts = user.groupKind === CRON_JOB ? undefined : known?.get(version) ?? await fetchMounts(pass, user);
    if (mounts) pass.memory.mounts!.set(version, mounts);
    for (const [child] of doomed) {
      const isMounted = mounts?.has(child.key) ?? child.live.metadata.namespace === namespace;
      if (isMounted) fates.set(child, { is: "wait", until: `${user.words} no longer needs it` });
    }
  }
}

/** The cache doesn't hold pod templates. */
async function fetchMounts({ context: { client }, signal }: Pass, { resource, live }: Owned): Promise<Set<string>> {
  const whole = await client.get(resource, live.metadata, { signal });
  return whole ? mountsOf(whole) : new Set();
}

/** Returns the children that the CR is rid of. */
export function carryOut(pass: Pass, fates: Fates, reason: "Pruned" | "Swept"): Promise<Set<Owned>> {
  return selectBy([...fates.keys()], async (child) => {
    const fate = fates.get(child)!;
    if (fate.is === "delete") return await deleteOwned(pass, child, reason);
    if (fate.is === "let go") return await letGo(pass, child);
    if (fate.is === "left over") await markLeftOver(pass, child);
    if (fate.is === "wait") pass.note("Kept", `Keeping ${child.words} until ${fate.until}`);
    if (!child.isWatched) pass.context.cache.watchLeftOvers(child.resource);
    if (fate.is === "wait" && !child.isWatched) pass.requeueWithin(UNWATCHED_RECHECK_MS);
    return false;
  });
}

async function markLeftOver(pass: Pass, { resource, live, words }: Owned): Promise<void> {
  if (isLeftOver(live)) return;
  const { context: { client, cache } } = pass;
  const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, labels: { [LEFT_OVER_LABEL]: "true" } } };
  try {
    cache.remember(
      resource,
      await client.patch(resource, live.metadata, patch, pass.writing),
    );
    pass.warn("LeftOver", `${words} is no longer declared, and stays because it can't be made again`);
  } catch (error) {
    if (!hasCode(error, 404)) throw error;
    cache.forget(resource, live);
  }
}
