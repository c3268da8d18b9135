// A circuit breaker for each child, so that a fight with another controller can't flood the API server.
import { asObject } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { lostFields } from "../metadata/field-set.ts";
import type { Blocker } from "../render/progress.ts";
import { type Child, describe } from "../render/render.ts";
import type { Fight } from "./memory.ts";
import type { Pass } from "./pass.ts";

const MOST_REPAIRS = 10;
const WINDOW_MS = 30_000;
const FIRST_PAUSE_MS = 5_000;
const LONGEST_PAUSE_MS = 5 * 60_000;

/** Why the child is not to be repaired just now, if it isn't. `what` says what keeps happening to it. */
export function pauseFor(pass: Pass, child: Child, what: () => string): Blocker | undefined {
  const fight = currentFight(pass, child.key);
  if (!fight) return undefined;
  if (!fight.blocker && fight.repairs.length >= MOST_REPAIRS) {
    const message = `Repairs are backing off, because ${describe(child)} ${what()}`;
    fight.blocker = { reason: "FieldContested", message, stalled: true };
    fight.pauseMs = FIRST_PAUSE_MS;
  }
  const waitMs = fight.repairs.at(-1)! + (fight.pauseMs ?? 0) - pass.context.clock.now();
  if (waitMs <= 0) return undefined;
  pass.requeueWithin(waitMs);
  return fight.blocker;
}

export function noteRepair(pass: Pass, child: Child, { isDrift = true } = {}): void {
  const now = pass.context.clock.now();
  const fight = currentFight(pass, child.key) ?? { repairs: [] };
  fight.repairs = [...fight.repairs.filter((time) => time > now - WINDOW_MS), now];
  fight.pauseMs &&= Math.min(fight.pauseMs * 2, LONGEST_PAUSE_MS);
  (pass.memory.fights ??= new Map()).set(child.key, fight);
  if (isDrift) pass.context.onDriftRepaired(child.kind.resource.kind);
}

/** For a child that is as it should be. A fight stays in its status until a repair has lasted, so that it doesn't flap. */
export function lingeringFight(pass: Pass, child: Child): Blocker | undefined {
  const fight = pass.memory.fights?.get(child.key);
  if (!fight) return undefined;
  const remainingMs = fight.repairs.at(-1)! + WINDOW_MS - pass.context.clock.now();
  if (remainingMs <= 0) pass.memory.fights!.delete(child.key);
  else if (fight.blocker) pass.requeueWithin(remainingMs);
  return remainingMs > 0 ? fight.blocker : undefined;
}

function currentFight(pass: Pass, key: string): Fight | undefined {
  const fight = pass.memory.fights?.get(key);
  const since = pass.context.clock.now() - WINDOW_MS;
  if (fight && !fight.blocker) fight.repairs = fight.repairs.filter((time) => time > since);
  return fight?.repairs.length ? fight : undefined;
}

/** The manager that now holds one of the `lost` fields of `desired`. One that only removed a field leaves no trace. */
export function rivalOf(live: KubeObject, desired: KubeObject, lost: readonly string[]): string | undefined {
  return live.metadata.managedFields?.find(({ fieldsV1 }) => {
    const lacking = lostFields(asObject(fieldsV1), desired);
    return lost.some((field) => !lacking.some((path) => field.startsWith(path)));
  })?.manager;
}
