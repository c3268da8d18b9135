// What the metrics say of rollouts.
import { type Failure, PHASES } from "../metadata/rollout.ts";
import type { RolloutReport } from "../rollout/report.ts";
import { childKindOf } from "./rollout-view.ts";
import type { OperatorReport } from "./view.ts";

export type Sample = [labels: Record<string, string | number>, value: number | boolean];

interface RolloutGauge {
  readonly help: string;
  /** Beside `crd`. */
  readonly labels: readonly string[];
  /** An entry that has no rollout to report yet gives zeros. */
  read(rollout: Partial<RolloutReport>, operator: OperatorReport): Sample[];
}

function byLabel(label: string, fields: Record<string, number | undefined>): Sample[] {
  return Object.entries(fields).map(([name, value = 0]) => [{ [label]: name }, value]);
}

export const ROLLOUT_GAUGES: Record<string, RolloutGauge> = {
  orkestra_rollout_phase: {
    help: "1 for the phase that the rollout is in",
    labels: ["phase"],
    read: (rollout) => PHASES.map((phase) => [{ phase }, phase === rollout.phase]),
  },
  orkestra_rollout_revision: {
    help: "The number of the Katalog's revision, the one that CRs are headed for, and the last that completed",
    labels: ["role"],
    read: ({ revision, target, stable }) => byLabel("role", { newest: revision, target, stable }),
  },
  orkestra_rollout_resources: {
    help: "CRs that the rollout changes, has updated, no longer waits for, and holds back",
    labels: ["state"],
    read: ({ total, updated, ready, held }) => byLabel("state", { changing: total, updated, ready, held }),
  },
  orkestra_rollout_unapproved_resources: {
    help: "CRs that would lose children, while the rollout awaits approval",
    labels: [],
    read: ({ deletions }) => [[{}, deletions?.crs ?? 0]],
  },
  orkestra_rollout_failed: {
    help: "1 while a failure has halted the rollout, or had it undone",
    labels: [],
    read: ({ failure }) => [[{}, !!failure]],
  },
  orkestra_rollout_storage_failing: {
    help: "1 while revisions can't be stored or loaded",
    labels: [],
    read: ({ problem }) => [[{}, !!problem]],
  },
  orkestra_rollout_degrading: {
    help: "1 while the rollout is the only reason that the entry is degraded",
    labels: [],
    read: ({ needsAction, message }, { reason }) => [[{}, !!needsAction && reason === message]],
  },
};

export const FAILURE_LABELS = [
  "crd",
  "resource",
  "revision",
  "outcome",
  "cause",
  "reason",
  "kind",
  "cr",
  "child",
];

/** Of the one series that a failed rollout has. `isNamed` says whether the caller may see the entry's CRs. */
export function failureLabels(failure: Failure, phase: RolloutReport["phase"], isNamed: boolean): Sample[0] {
  const { revision, cause, reason, cr, child = "" } = failure;
  const outcome = phase === "halted" ? "halted" : "undone";
  return { revision, outcome, cause, reason, kind: childKindOf(failure) ?? "", ...isNamed && { cr, child } };
}
