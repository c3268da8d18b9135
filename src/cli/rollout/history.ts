import { historyOf } from "../../tools/rollout/history.ts";
import type { Terminal } from "../terminal.ts";
import { requireRollout, type RolloutFlags, withTarget } from "./target.ts";
import { historyLines } from "./views.ts";

export function showHistory(word: string, flags: RolloutFlags, terminal: Terminal): Promise<void> {
  return withTarget(word, flags, terminal, async (target) => {
    const { state } = requireRollout(target);
    const { resource: crd, katalog, instance } = state;
    const revisions = await historyOf(target.client, state, target.kind);
    if (revisions.some(({ crs }) => crs === undefined)) {
      terminal.say(`note: The CRs are not counted, since ${crd} cannot be listed`);
    }
    terminal.print({ crd, katalog, instance, revisions }, flags.output, historyLines(revisions));
  });
}
