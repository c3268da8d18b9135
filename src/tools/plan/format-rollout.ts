import { counted, someOf } from "../../common/numbers.ts";
import { describeFailure } from "../../rollout/report.ts";
import { MOST_UNAPPROVED } from "../../rollout/waves.ts";
import type { RolloutPlan } from "./rollout.ts";

const MOST_NAMED = 3;

/** Nothing where no CR would move. `hasChanges` says whether the plan has found any for the entry's CRs. */
export function rolloutLines(plan: RolloutPlan, hasChanges: boolean): string[] {
  const { entry, revision, atOnce, stopped, begun, waves, hurt, isEstimate } = plan;
  const head = `Rollout of "${entry}"`;
  if (atOnce) {
    const why = atOnce === "rollout: false" ? 'the entry has "rollout: false"' : "no runtime has stored a revision yet";
    return hasChanges ? [`${head}: to all CRs at once, since ${why}`] : [];
  }
  if (waves.length === 0 && !stopped) return [];
  const size = `${counted(waves.flat().length, "CR")} in ${counted(waves.length, begun > 0 ? "more wave" : "wave")}`;
  const details = [
    ...stopped ? [describeStop(plan)] : [],
    ...waves.map((crs, at) => `Wave ${begun + at + 1}, ${counted(crs.length, "CR")}: ${someOf(crs, MOST_NAMED)}`),
    ...hurt.length > 0 ? [`First come the CRs that an earlier revision hurt: ${someOf(hurt, MOST_NAMED)}`] : [],
    ...waves.length > 0 ? [describeApproval(plan)] : [],
    ...isEstimate ? ["Its hooks were not run, so every CR is counted, and what they prune may need approval"] : [],
  ];
  return [`${head}${revision ? `, revision ${revision}` : ""}: ${size}`, ...details.map((line) => `    ${line}`)];
}

function describeStop({ stopped, failure }: RolloutPlan): string {
  if (stopped === "paused") return "The rollout is paused, so no wave starts until it is resumed";
  const cause = failure ? `, because ${describeFailure(failure)}` : "";
  return `This revision is ${stopped}${cause}. No wave starts until it changes, or the rollout is resumed`;
}

function describeApproval({ approval }: RolloutPlan): string {
  if (!approval) return "No approval is needed";
  const { crs, kinds } = approval;
  const children = Object.entries(kinds).map(([kind, count]) => `${count} ${kind}`).join(", ");
  return `Approval is needed: it deletes or recreates children of ${counted(crs, "CR")} (${children}), ` +
    `and a rollout may do so unasked for only ${MOST_UNAPPROVED}. Run "ork rollout approve" once it waits, ` +
    `or set "rollout: {allowDeleting: [${Object.keys(kinds).join(", ")}]}"`;
}
