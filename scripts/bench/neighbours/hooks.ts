import type { HookContext, HookResult } from "../../../mod.ts";

const kept: Uint8Array[] = [];

export function reconcile({ cr }: HookContext<{ loop?: boolean; leak?: boolean; fail?: boolean }>): HookResult {
  while (cr.spec.loop);
  if (cr.spec.fail) throw new Error(`The service refused request ${crypto.randomUUID()}`);
  if (!cr.spec.leak) return {};
  // Filled, since pages that were never written take no memory.
  kept.push(new Uint8Array(20e6).fill(1));
  return { requeueAfter: "10ms" };
}
