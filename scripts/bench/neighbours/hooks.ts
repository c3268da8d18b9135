import type { HookContext, HookResult } from "../../../mod.ts";

/** Of eight bytes each. */
const NUMBERS_IN_20_MB = 2_500_000;

const kept: number[][] = [];

export function reconcile({ cr }: HookContext<{ loop?: boolean; leak?: boolean; fail?: boolean }>): HookResult {
  while (cr.spec.loop);
  if (cr.spec.fail) throw new Error(`The service refused request ${crypto.randomUUID()}`);
  if (!cr.spec.leak) return {};
  kept.push(new Array(NUMBERS_IN_20_MB).fill(0.5));
  return { requeueAfter: "100ms" };
}
