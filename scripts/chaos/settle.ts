import { sleep, systemClock } from "../../src/common/clock.ts";
import { readWrites } from "../bench/support/audit-log.ts";
import { until } from "../bench/support/until.ts";
import { ALL_KINDS, type Model } from "./model.ts";
import { listObjects, type Rig } from "./rig.ts";
import { mismatches, orphans, stuck } from "./verify-objects.ts";

const SETTLE_WITHIN_MS = 120_000;

/** The violations of each invariant, under its name. */
export type Verdicts = Record<string, readonly string[]>;

export function allHold(verdicts: Verdicts): boolean {
  return Object.values(verdicts).every((violations) => violations.length === 0);
}

/** Compares the cluster with the model until they agree, or time is up. */
export async function settle(
  { client, plane }: Rig,
  model: Model,
  signal: AbortSignal,
  edition?: number,
): Promise<{ verdicts: Verdicts; objects: number }> {
  const deadline = performance.now() + SETTLE_WITHIN_MS;
  for (;;) {
    const objects = await until("the cluster's objects", () => listObjects(client, ALL_KINDS), { signal });
    const verdicts = {
      "Every child matches its template": mismatches(model, objects, await readWrites(plane.auditLog!), edition),
      "Nothing is orphaned": orphans(model, objects, edition),
      "Nothing is stuck on a finalizer": stuck(objects),
    };
    if (allHold(verdicts) || performance.now() > deadline) return { verdicts, objects: objects.length };
    await sleep(systemClock, 1000, signal);
  }
}
