// The states of a controller, and the health that the routes report for each.
import type { Term } from "../engine/term.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { Journal } from "./journal.ts";
import type { Running } from "./running.ts";
import type { Health } from "./view.ts";

/** In the order that a controller passes through them. Losing the Lease leads back to `standby`. */
export type ControllerState =
  /** Its kind is not served, or discovery has not answered yet. */
  | { phase: "discovering"; reason?: string }
  /** Its caches are filling. */
  | { phase: "syncing"; running: Running }
  /** Its caches are full, and this replica doesn't hold the Lease. */
  | { phase: "standby"; running: Running }
  /** It holds the Lease, and waits for a dependency or for a CRD that fits the entry. */
  | { phase: "blocked"; running: Running; reason: string }
  /** Its workers run. Only in this state can it write, and only while `term` is valid. */
  | { phase: "working"; running: Running; term: Term }
  | { phase: "stopped" };

/** What health depends on besides the state. A problem is undefined when there is none. */
interface Circumstances {
  /** Why it stands by for another runtime. */
  rival?: string;
  /** Why its kind can't be watched. */
  kindProblem?: string;
  /** Why it could not take the Lease. */
  leaseProblem?: string;
  hookProblem?: string;
  limits: Entry["queue"];
  journal: Pick<Journal, "failuresInARow" | "lastError">;
}

export const STARTING: Health = { state: "starting", reason: "Its caches are not synced yet" };

export function healthOf(state: ControllerState, circumstances: Circumstances): Health {
  const { rival, kindProblem, leaseProblem } = circumstances;
  if (state.phase === "stopped") return { state: "stopped", reason: "The runtime is shutting down" };
  if (rival) return { state: "standby", reason: rival };
  const problem = "running" in state && (state.running.watches.problem ?? state.running.reconciler.problem);
  if (problem) return { state: "degraded", reason: problem };
  if (kindProblem) return { state: "waiting", reason: kindProblem };
  switch (state.phase) {
    case "discovering":
    case "blocked":
      return state.reason ? { state: "waiting", reason: state.reason } : STARTING;
    case "syncing":
      return STARTING;
    case "standby":
      if (!state.running.watches.synced) return STARTING;
      return leaseProblem ? { state: "degraded", reason: leaseProblem } : { state: "standby" };
    case "working": {
      const reason = circumstances.hookProblem ?? exceededLimit(state.running.watches.depth, circumstances);
      return reason ? { state: "degraded", reason } : { state: "healthy" };
    }
  }
}

function exceededLimit(depth: number, { limits, journal }: Circumstances): string | undefined {
  const { maxDepth = Infinity, failureThreshold } = limits;
  if (depth > maxDepth) return `The queue holds ${depth} keys, past its maxDepth of ${maxDepth}`;
  if (journal.failuresInARow < failureThreshold) return undefined;
  return `${journal.failuresInARow} reconciles in a row have failed. The last: ${journal.lastError}`;
}
