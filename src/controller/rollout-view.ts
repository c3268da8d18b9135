// How the routes, the metrics, the dashboard and `ork status` put a rollout.
import { withCommas } from "../common/numbers.ts";
import type { Failure, Progress } from "../metadata/rollout.ts";
import type { RolloutReport } from "../rollout/report.ts";

/** Whether some CR is not on the Katalog's revision. */
export function isUnfinished(rollout: RolloutReport | undefined): boolean {
  return !!rollout && (rollout.phase !== "complete" || !!rollout.undoneBy || rollout.held > 0);
}

export function rolloutState({ phase, undoneBy }: RolloutReport): string {
  if (undoneBy && phase === "complete") return "undone";
  if (undoneBy && phase === "progressing") return "undoing";
  return phase === "awaitingApproval" ? "awaiting approval" : phase;
}

export function rolloutFigures({ wave, waves, total, updated, ready, held }: Progress): string {
  return [
    ...wave > 0 ? [`wave ${wave} of ${waves}`] : [],
    `${withCommas(updated)} of ${withCommas(total)} updated`,
    `${withCommas(ready)} ready`,
    ...held > 0 ? [`${withCommas(held)} held back`] : [],
  ].join(", ");
}

/** How many of the children that would go are missing from the list of them. */
export function unlisted({ kinds, children }: NonNullable<Progress["deletions"]>): number {
  return Object.values(kinds).reduce((sum, count) => sum + count, 0) - children.length;
}

/** Unlike the child's name, its kind says nothing of the CR. */
export function childKindOf({ child }: Failure): string | undefined {
  return child?.match(/^([A-Z][A-Za-z0-9]*) /)?.[1];
}
