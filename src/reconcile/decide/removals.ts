// Turns what the safety rules say of unwanted children into changes.
import { flatMapLoaded } from "../../cache/not-loaded.ts";
import { CRON_JOB } from "../../metadata/marks.ts";
import type { Owned, Removal } from "../change.ts";
import type { Facts } from "./facts.ts";
import { MOUNTABLE } from "./mounts.ts";
import { type Fate, keepsItsMounts } from "./safety.ts";

export type Fates = ReadonlyMap<Owned, Fate>;

const REASONS = {
  keep: "it may still be wanted",
  "let go": "it is retained, or was orphaned",
  "left over": "it can't be made again",
  delete: "it is no longer declared",
};

/** Whatever a running Job or a workload that stays still mounts is kept, whatever its fate. */
export function removalsOf(facts: Facts, fates: Fates, owned: readonly Owned[], event: "Pruned" | "Swept"): Removal[] {
  const doomed = [...fates].filter(([child, { is }]) => is === "delete" && MOUNTABLE.includes(child.groupKind));
  const users = doomed.length > 0 ? owned.filter((child) => keepsItsMounts(child, fates.get(child))) : [];
  const mounted = new Map(flatMapLoaded(users, ({ groupKind, resource, live, words }) => {
    // A CronJob's template may have changed since its Job started, so that Job may mount anything.
    const mounts = groupKind === CRON_JOB ? undefined : facts.lookups.mounts(resource, live);
    return doomed.filter(([child]) =>
      mounts?.has(child.key) ?? child.live.metadata.namespace === live.metadata.namespace
    )
      .map(([child]): [Owned, Fate] => [child, { is: "wait", until: `${words} no longer needs it` }]);
  }));

  return [...new Map([...fates, ...mounted])].map(([object, fate]): Removal => {
    const { key, live } = object;
    if (fate.is === "wait") {
      return { is: "keep", key, object, until: fate.until, reason: `it stays until ${fate.until}` };
    }
    const about = { key, object, reason: REASONS[fate.is] };
    if (fate.is !== "delete") return { ...about, is: fate.is === "left over" ? "leave over" : fate.is };
    return { ...about, is: "prune", event, needsFreshCr: event === "Pruned" && !live.metadata.deletionTimestamp };
  });
}
